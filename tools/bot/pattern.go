package bot

import "fmt"

// Pattern is a way for bots to move.
type Pattern string

// The patterns.
const (
	// Roam turns to a random heading every half second to two seconds.
	Roam Pattern = "roam"
	// Border keeps crossing cell lines and corners, and so the borders of regions.
	Border Pattern = "border"
	// Crowd gathers everyone within one view distance of a spot that drifts across the world.
	Crowd Pattern = "crowd"
)

// UnmarshalText accepts the name of a pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	switch name := Pattern(text); name {
	case Roam, Border, Crowd:
		*p = name
		return nil
	}
	return fmt.Errorf("there is no pattern %q: use roam, border or crowd", text)
}

// MarshalText returns the pattern's name.
func (p Pattern) MarshalText() ([]byte, error) { return []byte(p), nil }
