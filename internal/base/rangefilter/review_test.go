package rangefilter

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAReviewMissesNoChangeAndNothingThatIsTooFarAway(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 10_000 {
		n, out := round%(Run+1), math.Pow(10, 9*random.Float64())
		x, y, now, elapsed := out*random.NormFloat64(), out*random.NormFloat64(), uint16(random.Uint32()), 1+random.Uint32N(3)
		entries, spots, places := make([]uint32, n), make([]Spot, Run), random.Perm(Run)
		wantMarks := make([]uint32, Run)
		var wantChanged, must, mustNot uint64
		for i, index := range random.Perm(Run)[:n] {
			sure, age := uint16(random.IntN(2)*random.IntN(60_000)), []uint16{0, 1, 2, 40_000}[random.IntN(4)]
			distance := float64(sure) * []float64{1, 0.5, 2}[random.IntN(3)]
			sin, cos := math.Sincos(7 * random.Float64())
			spots[index] = Spot{float32(x + distance*cos), float32(y + distance*sin), int32(places[i]), now - age, sure}
			entries[i], wantMarks[places[i]] = uint32(index)|random.Uint32()<<IndexBits, 7
			wantChanged |= bit(entries[i]&Forced != 0 || entries[i]&Watched != 0 && uint32(age) < elapsed) << i
			must |= bit(distance >= float64(sure)) << i
			mustNot |= bit(distance+1+out/1e4 < float64(sure)) << i
		}
		review := NewReview(x, y, now, elapsed, 7)
		for name, read := range map[string]func(*Review, []uint32, []Spot, []uint32) (uint64, uint64){
			"the fastest way": Read[uint32], "one by one": readOneByOne[uint32],
		} {
			marks := make([]uint32, Run)
			changed, doubted := read(&review, entries, spots, marks)
			if changed != wantChanged || doubted&must != must || doubted&mustNot != 0 || doubted>>n != 0 || !slices.Equal(marks, wantMarks) {
				t.Fatalf("%s, %d entries around (%g, %g): changed %b, want %b; doubted %b, want %b; marks %v", name, n, x, y, changed, wantChanged, doubted, must, marks)
			}
		}
	}
}
