package certificate

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"sync/atomic"
	"time"
)

// Set is the certificates of one moment, with their hashes in hexadecimal. It is immutable.
type Set struct {
	Raw, Browser *tls.Certificate
	RawSHA256    string
	// BrowserSHA256 is empty if a browser cannot pin Browser.
	BrowserSHA256 []string
	// Expiry is the earliest of Raw's chain.
	Expiry time.Time
}

// Keeper keeps a server's certificates fresh. Any goroutine may call Current, and one Refresh.
type Keeper struct {
	certFile, keyFile, dataDir string
	current                    atomic.Pointer[Set]
	// version tells the files, or the term, that were last tried from any other.
	version string
	// waiting is what the files hold, with its chain, while its dates keep it from being served.
	waiting *Set
	chain   chain
	// expired is the last set whose expiry was reported.
	expired *Set
}

// Keep loads the configured certificate, or else the generated ones.
func Keep(certFile, keyFile, dataDir string) (*Keeper, error) {
	k := &Keeper{certFile: certFile, keyFile: keyFile, dataDir: dataDir}
	_, err := k.Refresh(time.Now())
	return k, err
}

// Current returns the certificates to serve.
func (k *Keeper) Current() *Set { return k.current.Load() }

// Refresh takes up files that have changed or become valid, or a new term. After an error the old
// certificates stay, and it is not repeated until the next change.
func (k *Keeper) Refresh(now time.Time) (changed bool, err error) {
	refresh := k.refreshGenerated
	if k.certFile != "" {
		refresh = k.refreshFiles
	}
	set, err := refresh(now)
	if set != nil {
		k.current.Store(set)
	}
	return set != nil, err
}

// refreshFiles returns the set to serve from now on, or nil for the same as before.
func (k *Keeper) refreshFiles(now time.Time) (*Set, error) {
	if version := fileVersion(k.certFile) + fileVersion(k.keyFile); version != k.version {
		k.version, k.waiting = version, nil
		pair, chain, err := readFiles(k.certFile, k.keyFile)
		if err != nil {
			return nil, err
		}
		k.waiting, k.chain = &Set{Raw: pair, Browser: pair, RawSHA256: hash(pair), Expiry: chain.expiry()}, chain
		if pinnable(pair.Leaf) {
			k.waiting.BrowserSHA256 = []string{hash(pair)}
		}
		if err := chain.check(now); err != nil {
			return nil, err
		}
	}
	if set := k.waiting; set != nil && k.chain.check(now) == nil {
		k.waiting = nil
		return set, nil
	}
	if old := k.Current(); old != k.expired && now.After(old.Expiry) {
		k.expired = old
		return nil, fmt.Errorf("server.cert_file: the certificate in use expired on %s, so clients that verify it cannot connect; renew it",
			old.Expiry.Format(time.RFC3339))
	}
	return nil, nil
}

// refreshGenerated is as refreshFiles. It does not look at the lasting certificate's dates: clients
// know that one by its hash, and a new one would lock them all out.
func (k *Keeper) refreshGenerated(now time.Time) (set *Set, err error) {
	version := fmt.Sprint(termAt(now))
	if version == k.version {
		return nil, nil
	}
	k.version, set = version, &Set{}
	if old := k.Current(); old != nil {
		set.Raw = old.Raw
	} else if set.Raw, err = loadGenerated(k.dataDir); err != nil {
		return nil, err
	}
	set.RawSHA256, set.Expiry = hash(set.Raw), set.Raw.Leaf.NotAfter
	for _, n := range []int64{termAt(now), termAt(now) + 1} {
		derived, err := forTerm(set.Raw, n)
		if err != nil {
			return nil, fmt.Errorf("generating a certificate for browsers: %w", err)
		}
		if set.BrowserSHA256 = append(set.BrowserSHA256, hash(derived)); set.Browser == nil {
			set.Browser = derived
		}
	}
	return set, nil
}

func hash(c *tls.Certificate) string {
	sum := sha256.Sum256(c.Certificate[0])
	return hex.EncodeToString(sum[:])
}
