package chart

import (
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Who names an entity in a way that the entity command accepts.
func Who(id world.ID, kind, player string) string {
	if player != "" {
		return cli.Printable(player)
	}
	return cli.Printable(kind) + " " + id.String()
}

// Latency is at most six characters wide.
func Latency(micros int64) string {
	switch d := time.Duration(micros) * time.Microsecond; {
	case d < time.Millisecond:
		return fmt.Sprintf("%dµs", micros)
	case d < 99*time.Millisecond:
		return fmt.Sprintf("%.1fms", float64(micros)/1000)
	case d < 10*time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	default:
		return fmt.Sprintf("%.0fs", d.Seconds())
	}
}

// Percent writes a load.
func Percent(load float64) string {
	if load < 0.0995 {
		return fmt.Sprintf("%.1f%%", 100*load)
	}
	return fmt.Sprintf("%.0f%%", 100*load)
}
