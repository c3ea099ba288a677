package token

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

func TestConfiguredSecret(t *testing.T) {
	dir := t.TempDir()
	if secret, err := LoadSecret(string(testSecret), dir); err != nil || !bytes.Equal(secret, testSecret) {
		t.Errorf("got %q, %v", secret, err)
	}
	short := string(testSecret[1:])
	if _, err := LoadSecret(short, dir); err == nil || strings.Contains(err.Error(), short) {
		t.Errorf("a short secret gave %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 0 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestRacingFirstUsesAgreeOnOneSecret(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	secrets := make([][]byte, 16)
	var racers sync.WaitGroup
	for i := range secrets {
		racers.Go(func() {
			var err error
			if secrets[i], err = LoadSecret("", dir); err != nil {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	text, err := os.ReadFile(filepath.Join(dir, secretFileName))
	if err != nil {
		t.Fatal(err)
	}
	for i, secret := range secrets {
		if string(secret)+"\n" != string(text) {
			t.Errorf("racer %d has a secret that is not the file's", i)
		}
	}
	entries, _ := os.ReadDir(dir)
	if len(entries) != 1 {
		t.Fatalf("the folder holds %v", entries)
	}
	if info, _ := entries[0].Info(); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v", info.Mode())
	}
	if other, _ := LoadSecret("", t.TempDir()); bytes.Equal(other, secrets[0]) {
		t.Error("two folders have the same secret")
	}
}

func TestEditedSecretFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, secretFileName)
	load := func(text string) ([]byte, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return LoadSecret("", dir)
	}
	if secret, err := load("\ufeff" + string(testSecret) + "\r\n"); err != nil || !bytes.Equal(secret, testSecret) {
		t.Errorf("got %q, %v", secret, err)
	}
	if _, err := load(""); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("an empty file gave %v", err)
	}
}
