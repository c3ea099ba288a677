package token

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"
)

const (
	// refreshEvery is how long a key that the service has withdrawn is still accepted.
	refreshEvery = time.Minute
	// unknownKeyEvery spaces the fetches for tokens with an unknown key, since anyone can send those.
	unknownKeyEvery = time.Second
	fetchTimeout    = 4 * time.Second
)

// ErrNoKeys says that a token cannot be judged now. The player may try again.
var ErrNoKeys = errors.New("the keys of the identity service cannot be fetched at the moment: try again shortly")

var errUnknownKey = fmt.Errorf("%w: the identity service has no such signing key; get a new token", ErrForeign)

// IdentityService describes a studio's own issuer of login tokens. It is a plain value.
type IdentityService struct {
	// URL is where its JSON Web Key Set is.
	URL string
	// Audience is what its tokens must name, and so is Issuer unless it is empty.
	Audience, Issuer string
	// NameClaim is the claim that holds the player's name.
	NameClaim string
}

// Keys are the public keys of an identity service. Any goroutine may use them.
type Keys struct {
	service IdentityService
	set     keyfunc.Keyfunc
	// failures counts the fetches that have failed.
	failures atomic.Int64
}

// FetchKeys gets a service's keys, and keeps them up to date until ctx ends. A service that is down
// is no error: the keys that were last fetched stay in use, so its outage stops neither a start nor logins.
func FetchKeys(ctx context.Context, service IdentityService, log *slog.Logger) (*Keys, error) {
	k, complain := &Keys{service: service}, rate.Sometimes{Interval: time.Minute}
	failed := func(_ context.Context, err error) {
		if k.failures.Add(1); ctx.Err() == nil {
			complain.Do(func() {
				log.Warn("login.jwks_url cannot be fetched, so only the keys that are known already are accepted", "error", err)
			})
		}
	}
	fetched, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{service.URL}, keyfunc.Override{
		Client: &http.Client{
			// A redirect could lead from HTTPS to HTTP. Fetches are too rare for a connection to be worth keeping.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		},
		HTTPTimeout: fetchTimeout, RateLimitWaitMax: fetchTimeout,
		RefreshInterval: refreshEvery, RefreshUnknownKID: rate.NewLimiter(rate.Every(unknownKeyEvery), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) { return failed },
	})
	if err == nil {
		k.set, err = keyfunc.New(keyfunc.Options{Storage: fetched.Storage(), UseWhitelist: []jwkset.USE{"", jwkset.UseSig}})
	}
	return k, err
}

// find returns the key that a token names, or all that could have signed one which names none.
func (k *Keys) find(ctx context.Context, t *jwt.Token) (any, error) {
	failures := k.failures.Load()
	if id, named := t.Header[jwkset.HeaderKID].(string); named {
		if _, err := k.set.Storage().KeyRead(ctx, id); errors.Is(err, jwkset.ErrKeyNotFound) && k.failures.Load() == failures {
			return nil, errUnknownKey
		} else if err != nil {
			return nil, ErrNoKeys
		}
	}
	key, err := k.set.KeyfuncCtx(ctx)(t)
	if all, isSet := key.(jwt.VerificationKeySet); isSet && len(all.Keys) == 0 && failures > 0 {
		return nil, ErrNoKeys
	} else if err != nil || isSet && len(all.Keys) == 0 {
		return nil, errUnknownKey
	}
	return key, nil
}
