package rangefilter

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestNoPointInRangeIsMissedHoweverFarOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 20_000 {
		n, radius, out := round%(Run+1), math.Pow(10, 4*random.Float64()), math.Pow(10, 9*random.Float64())
		x, y := out*random.NormFloat64(), out*random.NormFloat64()
		xs, ys, marks := make([]float32, n+Padding), make([]float32, n+Padding), make([]uint32, n+Padding)
		var must, mustNot uint64
		for i := range xs {
			distance := []float64{radius, radius * random.Float64(), 2*radius + out/1e4}[random.IntN(3)]
			sin, cos := math.Sincos(7 * random.Float64())
			xs[i], ys[i], marks[i] = float32(x+distance*cos), float32(y+distance*sin), random.Uint32N(3)
			if i < n && distance <= radius && marks[i] != 1 {
				must |= 1 << i
			} else {
				mustNot |= 1 << i
			}
		}
		circle := Around(x, y, radius)
		for name, found := range map[string]uint64{
			"the fastest way": circle.Unmarked(xs[:n], ys, marks, 1), "one by one": circle.unmarkedOneByOne(xs[:n], ys, marks, 1),
		} {
			if found&must != must || found&mustNot != 0 {
				t.Fatalf("%s, %d points within %g of (%g, %g): found %b, want %b", name, n, radius, x, y, found, must)
			}
		}
	}
}
