package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 4 << 20

// A document is a parsed file.
type document struct {
	text       []byte
	misencoded bool // bytes that were not UTF-8 became U+FFFD, which only comments may hold
	values     map[string]any
	lines      map[string]int // the line that first names each key
	headers    []header
	newlines   []int // offsets in text
}

type header struct {
	line int
	key  string
}

func (l *loader) readFile(path string) (*document, error) {
	data, err := readLimited(path)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return nil, fmt.Errorf("%s: cannot read the config file: %w; check the path, or make a file with \"config print\"", path, err)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: not a text file in a known encoding; save it as UTF-8", path)
	}
	data = lineEnd.ReplaceAll(data, []byte("\n"))
	doc := &document{text: bytes.ToValidUTF8(data, []byte("\uFFFD")), misencoded: !utf8.Valid(data)}
	doc.findLines()
	if err := toml.Unmarshal(doc.text, &doc.values); err != nil {
		decodeErr, ok := errors.AsType[*toml.DecodeError](err)
		if !ok {
			return nil, fmt.Errorf("%s: %s", path, explainSyntax(err, "", ""))
		}
		line, _ := decodeErr.Position()
		return nil, fmt.Errorf("%s:%d: %s", path, line, l.syntaxError(doc, line, err))
	}
	return doc, nil
}

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	}
	return data, err
}

// findLines notes where each key is, as far as the text parses. go-toml's
// decoder does not tell, so this takes a second pass with its parser.
func (d *document) findLines() {
	d.lines = map[string]int{}
	for offset, b := range d.text {
		if b == '\n' {
			d.newlines = append(d.newlines, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset(d.text)
	table, lengths := "", map[string]int{}
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			d.noteKeyValue(table, node)
			continue
		}
		table = ""
		line := 0
		for parts := node.Key(); parts.Next(); {
			table = joinKey(table, string(parts.Node().Data))
			line = d.note(table, parts.Node())
			if node.Kind == unstable.ArrayTable && parts.IsLast() {
				lengths[table]++
			}
			if n := lengths[table]; n > 0 {
				table = indexKey(table, n-1)
				d.note(table, parts.Node())
			}
		}
		d.headers = append(d.headers, header{line, table})
	}
}

func (d *document) noteKeyValue(key string, node *unstable.Node) {
	for parts := node.Key(); parts.Next(); {
		key = joinKey(key, string(parts.Node().Data))
		d.note(key, parts.Node())
	}
	d.noteContents(key, node.Value())
}

func (d *document) noteContents(key string, value *unstable.Node) {
	for i, children := 0, value.Children(); children.Next(); i++ {
		child := children.Node()
		if value.Kind == unstable.InlineTable {
			d.noteKeyValue(key, child)
			continue
		}
		if child.Raw.Length > 0 { // nested arrays have no position
			d.note(indexKey(key, i), child)
		}
		d.noteContents(indexKey(key, i), child)
	}
}

func (d *document) note(key string, node *unstable.Node) (line int) {
	before, _ := slices.BinarySearch(d.newlines, int(node.Raw.Offset))
	if d.lines[key] == 0 {
		d.lines[key] = before + 1
	}
	return before + 1
}

// lineOf returns the line of the key, or of the nearest thing that holds it.
func (d *document) lineOf(key string) int {
	for key != "" && d.lines[key] == 0 {
		key = key[:max(0, strings.LastIndexAny(key, ".["))]
	}
	return d.lines[key]
}

// syntaxError names the line's key only if it is a real one, since a broken
// line may be part of a secret.
func (l *loader) syntaxError(doc *document, line int, err error) string {
	text, table := "", ""
	if lines := strings.Split(string(doc.text), "\n"); line >= 1 && line <= len(lines) {
		text = lines[line-1]
	}
	for _, h := range doc.headers {
		if h.line < line {
			table = h.key
		}
	}
	key := joinKey(table, leadingKey.FindStringSubmatch(text)[1])
	for _, s := range declared(l.sections) {
		if withoutIndexes(s.key) == withoutIndexes(key) {
			return key + ": " + explainSyntax(err, text, s.expected())
		}
	}
	return explainSyntax(err, text, "")
}

var (
	lineEnd    = regexp.MustCompile(`\r\n?`)
	leadingKey = regexp.MustCompile(`^\s*([\w.-]*)`)
	// quotedInput matches the parts of go-toml's messages that repeat the input.
	quotedInput = regexp.MustCompile(`( but got|:)? U\+[0-9A-F]+( '.')?|: strconv.*`)
	// inertText matches strings and comments, where any character is at home.
	inertText = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'|#.*`)
)

// explainSyntax gives the cause and remedy of a parser's error on a line whose
// value, if known, should be what expected says.
func explainSyntax(err error, line, expected string) string {
	cause := quotedInput.ReplaceAllString(strings.TrimPrefix(err.Error(), "toml: "), "")
	code := inertText.ReplaceAllString(line, "")
	remedy := `write key = value or [section], with text in "quotes" and comments after #`
	switch {
	case strings.Contains(cause, "already"):
		return cause + "; keep only one of the two"
	case strings.ContainsAny(code, "“”„‘’‚«»"):
		return `curly quotes are not TOML; retype them as straight quotes (")`
	case strings.ContainsAny(code, "\u00A0\u202F\u200B\u3000\uFEFF"):
		return "the line has a non-breaking or invisible space; retype it with plain spaces"
	case strings.ContainsRune(code, utf8.RuneError):
		return "the line has a character that is not UTF-8; save the file as UTF-8, with straight quotes"
	case strings.HasPrefix(code, "```"):
		return "a Markdown code fence is not TOML; remove the lines that start with ```"
	case strings.Contains(cause, "escape"):
		remedy = `double each backslash, or use single quotes, as in 'C:\worlds'`
	case strings.Contains(cause, "too large"):
		remedy = "use a smaller number, or put an unsigned 64-bit one in quotes"
	case strings.Contains(cause, "leading zero"):
		remedy = "remove the zeroes, or put text in quotes"
	case expected != "" && strings.Contains(code, "="):
		remedy = "write " + expected
	}
	return fmt.Sprintf("not valid TOML (%s); %s", cause, remedy)
}
