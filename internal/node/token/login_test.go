package token

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

var testSecret = []byte(strings.Repeat("s", minSecretBytes))

func verify(t *testing.T, secret []byte, token string) (Login, error) {
	return Verifier{Secret: secret, Audience: "world"}.Verify(t.Context(), token)
}

func TestLoginTokenWorksUntilItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token, err := Mint(testSecret, "world", "Åsa 勇者", time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour + leeway - time.Second)
		if login, err := verify(t, testSecret, token); err != nil || login.Name != "Åsa 勇者" || login.Bot {
			t.Fatalf("within the leeway: got %v, %v", login, err)
		}
		time.Sleep(2 * time.Second)
		if _, err := verify(t, testSecret, token); !errors.Is(err, ErrExpired) {
			t.Fatalf("past the leeway: got %v", err)
		}
	})
}

func TestEachBadLoginTokenHasItsReason(t *testing.T) {
	later := time.Now().Add(time.Hour).Unix()
	// sign makes a token with one claim changed, or removed if value is nil.
	sign := func(method jwt.SigningMethod, key any, claim string, value any) string {
		claims := jwt.MapClaims{"sub": "ann", "aud": "world", "exp": later, claim: value}
		if value == nil {
			delete(claims, claim)
		}
		token, err := jwt.NewWithClaims(method, claims).SignedString(key)
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	with := func(claim string, value any) string { return sign(jwt.SigningMethodHS256, testSecret, claim, value) }
	good := with("level", 3)
	cut := strings.LastIndex(good, ".") + 1
	bob := with("sub", "bob")

	for what, c := range map[string]struct {
		token string
		want  error
	}{
		"extra claim":     {good, nil},
		"several worlds":  {with("aud", []string{"other", "world"}), nil},
		"expired":         {with("exp", 1000), ErrExpired},
		"expired at zero": {with("exp", 0), ErrExpired},
		"early":           {with("nbf", later), ErrEarly},
		"other key":       {sign(jwt.SigningMethodHS256, []byte("another key"), "", nil), ErrForeign},
		"other world":     {with("aud", "other"), ErrForeign},
		"edited":          {bob[:strings.LastIndex(bob, ".")+1] + good[cut:], ErrForeign},
		"alg none":        {sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, "", nil), ErrUnsigned},
		"HS512":           {sign(jwt.SigningMethodHS512, testSecret, "", nil), ErrUnsigned},
		"signature cut":   {good[:cut], ErrUnsigned},
		"no exp":          {with("exp", nil), ErrMalformed},
		"no aud":          {with("aud", nil), ErrMalformed},
		"no sub":          {with("sub", nil), ErrMalformed},
		"bad name":        {with("sub", "ann\x1b[2J"), ErrMalformed},
		"huge":            {with("pad", strings.Repeat("x", maxLoginBytes)), ErrMalformed},
		"empty":           {"", ErrMalformed},
		"not a JWT":       {"hunter2.hunter2.hunter2", ErrMalformed},
	} {
		login, err := verify(t, testSecret, c.token)
		name := login.Name
		if !errors.Is(err, c.want) || (name == "ann") != (c.want == nil) {
			t.Errorf("%s: got %q, %v; want %v", what, name, err, c.want)
		}
		for part := range strings.SplitSeq(c.token, ".") {
			if err != nil && part != "" && strings.Contains(err.Error(), part) {
				t.Errorf("%s: the error repeats the token: %v", what, err)
			}
		}
	}
}

func TestTokenThatCanBeMisreadIsRefusedWithItsCause(t *testing.T) {
	sign := func(header, claims string) string {
		text := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"HS256"`+header+`}`)) + "." +
			base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"ann","aud":"world",`+claims+`}`))
		signature, err := jwt.SigningMethodHS256.Sign(text, testSecret)
		if err != nil {
			t.Fatal(err)
		}
		return text + "." + base64.RawURLEncoding.EncodeToString(signature)
	}
	soon := time.Now().Add(time.Hour)
	exp := fmt.Sprintf(`"exp":%d`, soon.Unix())
	if login, err := verify(t, testSecret, sign(`,"kid":"1"`, exp+`,"user":{"Sub":"bob"}`)); err != nil || login.Name != "ann" {
		t.Fatalf("a sound token gave %v, %v", login, err)
	}
	for _, c := range []struct{ header, claims, cause string }{
		{"", fmt.Sprintf(`"exp":%d`, soon.UnixMilli()), "milliseconds"},
		{"", fmt.Sprintf(`"exp":%d`, soon.UnixNano()), "milliseconds"},
		{"", fmt.Sprintf(`"exp":%d`, soon.AddDate(2, 0, 0).Unix()), "more than a year"},
		{`,"crit":["x"],"x":1`, exp, "crit"},
		{`,"crit":[]`, exp, "crit"},
		{"", exp + `,"Sub":"bob"`, "claim sub"},
		{"", exp + `,"ſub":"bob"`, "claim sub"},
		{"", exp + `,"\u0073ub":"bob"`, "claim sub"},
		{"", exp + `,"AUD":"world"`, "claim aud"},
		{"", `"exp":1,` + exp, "claim exp"},
	} {
		if _, err := verify(t, testSecret, sign(c.header, c.claims)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s %s: got %v, want a refusal that says %q", c.header, c.claims, err, c.cause)
		}
	}
	if _, err := Mint(testSecret, "world", "ann", maxLifetime+time.Hour); err == nil {
		t.Error("a token was minted that no server takes")
	}
}

func TestMintAndVerifyRefuseBadArguments(t *testing.T) {
	_, weak := Mint([]byte("short"), "world", "ann", time.Hour)
	_, noWorld := Mint(testSecret, "", "ann", time.Hour)
	_, badName := Mint(testSecret, "world", " ann", time.Hour)
	_, noLife := Mint(testSecret, "world", "ann", 0)
	keyless, err := jwt.NewWithClaims(jwt.SigningMethodHS256,
		jwt.MapClaims{"sub": "ann", "aud": "world", "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte("x"))
	if err != nil {
		t.Fatal(err)
	}
	_, weakVerify := verify(t, []byte("x"), keyless)
	for i, err := range []error{weak, noWorld, badName, noLife, weakVerify} {
		if err == nil {
			t.Errorf("call %d was accepted", i)
		}
	}
}

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", "Ann Lee", "勇者", "محمد", "👩\u200d🚀", "a:*{b}", strings.Repeat("x", 63)} {
		if err := CheckName(name); err != nil {
			t.Errorf("%q: %v", name, err)
		}
	}
	for _, name := range []string{
		"", strings.Repeat("é", 32), "a\xff", "a\x00b", "a\nb", "a\x7f", "a\u009bb",
		"a\u202eb", "a\u2066b", "a\u200fb", "a\u061cb", "a\u2028b", "a\u2029b", " a", "a ", "a\u00a0", "\u3000a",
	} {
		if CheckName(name) == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}
