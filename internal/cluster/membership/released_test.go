package membership

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/store"
)

func TestReleasedMembershipReads(t *testing.T) {
	dumps, _ := filepath.Glob("../../../shard/testdata/released/*/redis.txt")
	if len(dumps) == 0 {
		t.Fatal("there is no dump of Redis")
	}
	for _, path := range dumps {
		dump, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lease := map[string]string{}
		for line := range strings.Lines(string(dump)) {
			var field, value string
			if _, err := fmt.Sscanf(line, `"worldmesh:world:lease" %q 0 %q`, &field, &value); err == nil {
				lease[field] = value
			}
		}
		generation, _ := strconv.ParseUint(lease["fence"], 10, 64)
		r := listOf(store.Membership{WorldLease: store.WorldLease{Generation: generation, Token: lease["holder"]}, Data: []byte(lease["roll"])})
		if len(r.Members) != 2 || r.Members[0].Name != "a" || r.Members[1].Name != "b" || r.Members[1].Peer == "" || r.Members[1].Cores == 0 ||
			len(r.Bootstrappers) != 1 || !r.has(r.Bootstrappers[0]) || r.Version != 2 || r.Columns != 2 || r.Rows != 2 || r.First == 0 || !r.Cold {
			t.Errorf("%s is read as %+v", path, r)
		}
	}
}
