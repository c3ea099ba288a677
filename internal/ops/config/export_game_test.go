package config_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
)

type exportedShop struct {
	Name string
	Key  string `secret:"true"`
}

type exportedGame struct {
	Speed  float32 `max:"10"`
	Seed   uint64
	Pause  time.Duration
	Corner [2]float64
	Bank   string `secret:"url"`
	Shops  []exportedShop
	Tags   []string
}

func TestAnExportedGameComesBackWithoutItsSecrets(t *testing.T) {
	game := exportedGame{
		0.1, math.MaxUint64, 1500 * time.Microsecond, [2]float64{1e-9, -3}, "https://me:hush@bank",
		[]exportedShop{{"a \"b\"\n", "hush"}, {"12", "hush"}}, []string{},
	}
	values := config.ExportGame(&game)
	if strings.Contains(fmt.Sprint(values), "hush") {
		t.Errorf("a secret is in %v", values)
	}
	defaults := []exportedShop{{"other", "mine"}}
	loaded := exportedGame{Speed: 5, Bank: "my bank", Shops: defaults, Tags: []string{"x"}}
	game.Bank, game.Shops[0].Key, game.Shops[1].Key = "my bank", "mine", ""
	if err := config.ImportGame(values, &loaded); err != nil || !reflect.DeepEqual(loaded, game) || defaults[0].Name != "other" {
		t.Errorf("got %+v and %v, want %+v", loaded, err, game)
	}
	for key, value := range map[string]string{"game.speed": "11", "game.pause": "soon", "game.corner": "3", "game.shops": "-1"} {
		if err := config.ImportGame(map[string]string{key: value}, &loaded); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s = %s gave %v", key, value, err)
		}
	}
}
