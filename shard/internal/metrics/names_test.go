package metrics

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	dashboard = "../../../tools/dashboards/grafana.json"
	alerts    = "../../../tools/dashboards/alerts.yml"
	manual    = "../../../docs/metrics.md"
)

var (
	mention = regexp.MustCompile(`\b(worldmesh_\w+)(?:\{([^}]*)\})?`)
	matcher = regexp.MustCompile(`(\w+)(?:=~?"([^"]*)")?`)
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// unknown returns the metrics, labels and label values in text that no series has.
func unknown(text string, exported map[string]float64) (problems []string) {
	has := func(name, label string) bool {
		for series := range exported {
			if base, labels, _ := strings.Cut(series, "{"); (base == name || base == name+"_count") && strings.Contains(","+labels, ","+label) {
				return true
			}
		}
		return false
	}
	for _, m := range mention.FindAllStringSubmatch(strings.ReplaceAll(text, `\"`, `"`), -1) {
		wanted := []string{""}
		for _, label := range matcher.FindAllStringSubmatch(m[2], -1) {
			for value := range strings.SplitSeq(label[2], "|") {
				if value == "" {
					wanted = append(wanted, label[1]+"=")
				} else if label[1] != "instance" {
					wanted = append(wanted, label[1]+`="`+value+`"`)
				}
			}
		}
		if slices.ContainsFunc(wanted, func(label string) bool { return !has(m[1], label) }) {
			problems = append(problems, m[0])
		}
	}
	return problems
}

func TestEveryMetricThatIsNamedIsExported(t *testing.T) {
	exported := scrape(t, New(testRules, &protocol.Traffic{}))
	for _, path := range []string{dashboard, alerts, manual} {
		text := read(t, path)
		if problems := unknown(text, exported); len(problems) > 0 || !mention.MatchString(text) {
			t.Errorf("%s names no metric, or these unknown ones: %q", path, problems)
		}
	}
	planted := `worldmesh_tock worldmesh_tick_bucket worldmesh_sessions{reason} worldmesh_dropped_total{queue=~"journal|sieves"}`
	if problems := unknown(planted, exported); len(problems) != 4 {
		t.Errorf("of four planted mistakes, it found %q", problems)
	}
	if !json.Valid([]byte(read(t, dashboard))) {
		t.Error("the dashboard is not JSON")
	}
}

func TestTheManualNamesEveryMetric(t *testing.T) {
	families, err := New(testRules, &protocol.Traffic{}).registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	text := read(t, manual)
	for _, family := range families {
		name := family.GetName()
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue
		}
		if labels := family.GetMetric()[0].GetLabel(); len(labels) > 0 {
			name += "{" + labels[0].GetName() + "}"
		}
		if row := "| `" + name + "` | " + strings.ToLower(family.GetType().String()) + " |"; !strings.Contains(text, row) {
			t.Errorf("the manual lacks the row %s", row)
		}
	}
	for _, value := range slices.Concat(refusalReasons, queues, storeOperations, handoffReasons) {
		if !strings.Contains(text, "`"+value+"`") {
			t.Errorf("the manual does not explain the label %s", value)
		}
	}
}
