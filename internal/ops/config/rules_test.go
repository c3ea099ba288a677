package config

import "testing"

func TestParseRegions(t *testing.T) {
	for _, text := range []string{"3x5", "3X5", " 3 × 5 "} {
		if columns, rows, err := ParseRegions(text); columns != 3 || rows != 5 || err != nil {
			t.Errorf("%q: got %d, %d, %v", text, columns, rows, err)
		}
	}
	for _, text := range []string{"", "3", "0x5", "3x0", "-3x5", "3x5x2", "99999999999999999999x1"} {
		if _, _, err := ParseRegions(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestIsLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:0": true, "127.9.9.9:1": true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "localhost.example:1": false, "127.0.0.1": false,
	} {
		if got := IsLoopback(address); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}
