// Package arithmetic tells whether two processes get the same results from the same Go code.
//
// The language leaves some results open: a compiler may fuse a multiplication with an addition, as
// it does for arm64 and for amd64 from GOAMD64=v3, and the math package has code of its own for
// some processors, which it may choose when the program starts.
package arithmetic

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"math/bits"
	"runtime"
)

// samples makes it all but certain that a function which rounds differently now and then shows it.
const samples = 4096

// Fingerprint returns the architecture and a hash of many results.
func Fingerprint() string {
	b := binary.NativeEndian.AppendUint16(nil, bits.UintSize)
	for i := range samples {
		// Each is one division of integers, and so the same everywhere.
		x, y, z := float64(i*7919%10007+1)/1013, float64(i*104729%9973-4986)/997, float64(i+1)/4099
		for _, result := range results(x, y, z) {
			b = binary.LittleEndian.AppendUint64(b, math.Float64bits(result))
		}
	}
	hash := fnv.New32a()
	_, _ = hash.Write(b) // it cannot fail
	return fmt.Sprintf("%s #%08x", runtime.GOARCH, hash.Sum32())
}

func results(x, y, z float64) []float64 {
	a, b, c := float32(x), float32(y), float32(z)
	huge := y * 1e30
	return []float64{
		x*y + z, x*z - y, x - y*z, -(x * x) - z, float64(a*b + c), float64(a*c - b), float64(a - b*c),
		// A conversion of what does not fit gives what the processor likes.
		float64(int64(huge)), float64(int32(huge)), float64(uint64(huge)), float64(uint32(y)), float64(uint8(y * 100)),
		math.Sqrt(x), math.Cbrt(y), math.Hypot(x, y), math.Mod(y, z), math.Floor(y), math.Round(y),
		math.Exp(y), math.Exp2(y), math.Expm1(y), math.Log(x), math.Log2(x), math.Log10(x), math.Log1p(x), math.Pow(x, y),
		math.Sin(y), math.Cos(y), math.Tan(y), math.Asin(z), math.Acos(z), math.Atan(y), math.Atan2(y, x),
		math.Sinh(y), math.Cosh(y), math.Tanh(y), math.Erf(y),
	}
}
