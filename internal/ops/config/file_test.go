package config

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
)

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const name = "Vallée d’été “砍” 🌍"
	const sample = "# Réglages\n[world]\nname = \"" + name + "\"\nwidth = 600\nfar_ticks = 6.0\n"
	want := Default()
	want.World.Name, want.World.Width, want.World.FarTicks = name, 600, 6

	replace := func(from, to string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, from, to) }
	}
	for form, save := range map[string]func(string) string{
		"UTF-8 mark":       func(s string) string { return "\uFEFF" + s },
		"UTF-16LE":         func(s string) string { return asUTF16(binary.LittleEndian, "\uFEFF"+replace("\n", "\r\n")(s)) },
		"UTF-16BE":         func(s string) string { return asUTF16(binary.BigEndian, "\uFEFF"+s) },
		"CRLF":             replace("\n", "\r\n"),
		"CR":               replace("\n", "\r"),
		"trailing spaces":  replace("\n", " \t\n"),
		"inline comments":  replace("\n", " # “so”\n"),
		"Latin-1 comment":  replace("Réglages", "R\xe9glages"),
		"no final newline": strings.TrimSpace,
	} {
		t.Run(form, func(t *testing.T) {
			if got := mustLoad(t, Sources{File: file(t, save(sample))}, nil); !same(got, want) {
				t.Errorf("got %+v", got.World)
			}
			_, err := Load(Sources{File: file(t, save(sample+"sed = 1\n"))}, nil)
			wantError(t, err, "w.toml:6: world.sed: ")
		})
	}
}

func TestEmptyFileGivesTheDefaults(t *testing.T) {
	if got := mustLoad(t, Sources{File: file(t, "")}, nil); !same(got, Default()) {
		t.Errorf("got %+v", got)
	}
}

func TestUnreadableFiles(t *testing.T) {
	_, err := Load(Sources{File: file(t, asUTF16(binary.LittleEndian, "[world]"))}, nil)
	wantError(t, err, "w.toml: ", "save it as UTF-8")
	_, err = Load(Sources{File: file(t, strings.Repeat("#", maxFileBytes+1))}, nil)
	wantError(t, err, "w.toml: cannot read", "over 4 MiB")
	_, err = Load(Sources{File: "missing.toml"}, nil)
	wantError(t, err, "missing.toml: cannot read", "check the path")
}
