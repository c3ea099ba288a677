package clients_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// runExample runs a program until its output has one of the answers, which show that its login got through to the
// server. An example dials only once, and on a starved machine that can time out.
func runExample(t *testing.T, answers []string, command ...string) (output string, err error) {
	t.Helper()
	for attempt := range 5 {
		time.Sleep(time.Duration(attempt) * time.Second)
		var printed []byte
		printed, err = exec.CommandContext(testkit.Bounded(t), command[0], command[1:]...).CombinedOutput()
		output = string(printed)
		if slices.ContainsFunc(answers, func(answer string) bool { return strings.Contains(output, answer) }) {
			break
		}
		t.Logf("the example could not log in: %v\n%s", err, output)
	}
	return output, err
}
