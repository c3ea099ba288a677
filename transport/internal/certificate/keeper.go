package certificate

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"os"
	"sync/atomic"
	"time"
)

// Set is the certificates of one moment, with their hashes in hexadecimal. It is immutable.
type Set struct {
	Raw, Browser *tls.Certificate
	RawSHA256    string
	// BrowserSHA256 is empty if a browser cannot pin Browser.
	BrowserSHA256 []string
}

// Keeper keeps a server's certificates fresh. Any goroutine may call Current, and one Refresh.
type Keeper struct {
	certFile, keyFile, dataDir string
	current                    atomic.Pointer[Set]
	// version tells the files, or the term, that were last tried from any other.
	version string
}

// Keep loads the configured certificate, or else the generated ones.
func Keep(certFile, keyFile, dataDir string) (*Keeper, error) {
	k := &Keeper{certFile: certFile, keyFile: keyFile, dataDir: dataDir}
	_, err := k.Refresh(time.Now())
	return k, err
}

// Current returns the certificates to serve.
func (k *Keeper) Current() *Set { return k.current.Load() }

// Refresh takes up files that have changed, or a new term. After an error the old certificates
// stay, and it is not repeated until the next change.
func (k *Keeper) Refresh(now time.Time) (changed bool, err error) {
	version := fmt.Sprint(termAt(now))
	if k.certFile != "" {
		version = fileVersion(k.certFile) + fileVersion(k.keyFile)
	}
	if version == k.version {
		return false, nil
	}
	k.version = version
	set, err := k.load(now)
	if err == nil {
		k.current.Store(set)
	}
	return err == nil, err
}

func fileVersion(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintln(info.ModTime(), info.Size(), info.Mode())
}

func (k *Keeper) load(now time.Time) (*Set, error) {
	set := &Set{}
	if old := k.Current(); old != nil && k.certFile == "" {
		set.Raw = old.Raw
	} else if loaded, err := load(k.certFile, k.keyFile, k.dataDir); err == nil {
		set.Raw = &loaded
	} else {
		return nil, err
	}
	set.RawSHA256 = hash(set.Raw)
	if k.certFile != "" {
		if set.Browser = set.Raw; pinnable(set.Raw.Leaf) {
			set.BrowserSHA256 = []string{set.RawSHA256}
		}
		return set, nil
	}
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
