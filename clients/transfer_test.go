package clients_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

// transfer has each player cross to the other node, and talk and walk until their connection has followed. The two
// players of a program end on different sides, and so on different nodes.
func (r *run) transfer() {
	type counts struct{ transfers, welcomes, leaves, notices int }
	count := func(p *player) counts {
		return counts{p.ask("view", "view")().Transfers, len(p.all("welcome")), len(p.all("leave")), len(p.all("notice"))}
	}
	var before []counts
	for _, p := range r.players {
		before = append(before, count(p))
	}
	sides, rounds, crossed := []float64{-30, 30}, 0, time.Now()
	for deadline := crossed.Add(testkit.Patience); ; rounds++ {
		waiting := slices.IndexFunc(r.players, func(p *player) bool {
			return count(p).transfers == before[slices.Index(r.players, p)].transfers
		})
		if waiting < 0 && rounds > 0 {
			break
		} else if time.Now().After(deadline) {
			r.t.Fatalf("%s is not transferred", r.players[waiting].name)
		}
		if time.Since(crossed) > 2*time.Second { // some were on their side's node already
			slices.Reverse(sides)
			crossed = time.Now()
		}
		r.talkAndWalk(rounds, sides)
	}
	for i, p := range r.players {
		p.await("notice", before[i].notices+rounds*len(r.players)-1)
		heard := map[string]int{}
		for _, notice := range p.all("notice")[before[i].notices:] {
			speaker, _, _ := strings.Cut(notice.Text, " ")
			if want := fmt.Sprint(speaker, " ", heard[speaker]); notice.Text != want {
				r.t.Errorf("%s has heard %q in place of %q", p.name, notice.Text, want)
			}
			heard[speaker]++
		}
		if after := count(p); after.welcomes != before[i].welcomes || after.leaves != before[i].leaves {
			r.t.Errorf("%s has seen its transfer: %+v, and %+v before", p.name, after, before[i])
		}
	}
}

func (r *run) talkAndWalk(round int, sides []float64) {
	const steps = 4
	var answers []func() event
	for i, p := range r.players {
		way := point{(sides[i%2] - p.want.Pos[0]) / (steps * speed), float64(1 - round%2*2)}
		p.want.Pos = point{sides[i%2], p.want.Pos[1] + steps*speed*way[1]}
		p.send("say", p.name, round)
		answers = append(answers, p.ask("walked", "walk", way[0], way[1], steps))
	}
	for _, answer := range answers {
		answer()
	}
	r.agree("all have walked between nodes")
}
