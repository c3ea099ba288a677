package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const checkout = "../.."

var (
	codeBlock   = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingLine = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug   = regexp.MustCompile(`[^\pL\pN _-]`)
)

// prose returns a page without its code blocks.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	return codeBlock.ReplaceAllString(strings.ReplaceAll(string(text), "\r\n", "\n"), "")
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	t.Helper()
	for _, match := range headingLine.FindAllStringSubmatch(prose(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}

func TestNoLinkInTheManualDangles(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(checkout, "docs", "*.md"))
	if must(t, err); len(pages) == 0 {
		t.Fatal("there are no pages")
	}
	for _, page := range append(pages, filepath.Join(checkout, "README.md"), filepath.Join(checkout, "CHANGELOG.md")) {
		for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			path, anchor, _ := strings.Cut(match[1], "#")
			if strings.Contains(path, ":") {
				continue // another site
			}
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if anchor != "" && !slices.Contains(anchorsOf(t, target), anchor) {
				t.Errorf("%s links to %s, which has no such heading", page, match[1])
			}
		}
	}
}

func TestTheManualFollowsAnInputThroughRealFunctions(t *testing.T) {
	step := regexp.MustCompile("(?m)^\\| `(\\S+\\.go)` \\| `(\\w+)` \\|")
	steps := step.FindAllStringSubmatch(prose(t, filepath.Join(checkout, "docs", "architecture.md")), -1)
	if len(steps) == 0 {
		t.Fatal("architecture.md has no table of files and functions")
	}
	for _, step := range steps {
		source, err := os.ReadFile(filepath.Join(checkout, step[1]))
		if must(t, err); !regexp.MustCompile(`(?m)^func (\(.*?\) )?` + step[2] + `\(`).Match(source) {
			t.Errorf("architecture.md names %s in %s, which has no such function", step[2], step[1])
		}
	}
}

func TestTheManualNamesEveryCommand(t *testing.T) {
	t.Parallel()
	page := prose(t, filepath.Join(checkout, "docs", "commands.md"))
	_, list, _ := strings.Cut(newShell(t).succeeds("--help"), "\nAvailable Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	if list == "" {
		t.Fatal("the help lists no commands")
	}
	for line := range strings.Lines(list) {
		if name := strings.Fields(line)[0]; !regexp.MustCompile("`" + name + "[ `]").MatchString(page) {
			t.Errorf("commands.md does not name %q", name)
		}
	}
}
