package bot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/tools/bot"
)

func TestACrowdGathersWithinView(t *testing.T) {
	w := regiontest.New(t, stroll, regiontest.Options{})
	var players []*regiontest.Player
	for i := range 6 {
		players = append(players, w.Join(fmt.Sprint("bot", i)))
		players[i].Play(follow, bot.Crowd)
	}
	w.Step(1500)
	for _, p := range players {
		if apart := p.View.Body().Pos.Dist(players[0].View.Body().Pos); apart > 2*p.View.ViewDistance() {
			t.Errorf("%s is %.0f units from the first bot", p.View.Player(), apart)
		}
	}
}

func TestMistakesAreReportedByName(t *testing.T) {
	w := regiontest.New(t, stroll, regiontest.Options{})
	player := w.Join("bot")
	w.Step(1)
	err := botdriver.New(bot.Func(func(t *bot.Turn) { t.Send("fly", nil) }), bot.Roam, 1, player.View).Step()
	if err == nil || !strings.Contains(err.Error(), `no input "fly"`) {
		t.Errorf("an unknown input gave %v", err)
	}
	if err := new(bot.Pattern).UnmarshalText([]byte("spiral")); err == nil || !strings.Contains(err.Error(), "use roam, border or crowd") {
		t.Errorf("an unknown pattern gave %v", err)
	}
}
