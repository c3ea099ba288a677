package sim

import "github.com/worldmesh/worldmesh/internal/cluster/membership"

// Traffic counts the messages of one type that crossed links, before compression. It is a plain value.
type Traffic struct {
	Messages int `json:"messages"`
	Bytes    int `json:"bytes"`
}

func (c *Cluster) countFrame(frame []byte) {
	c.Frames, c.Bytes = c.Frames+1, c.Bytes+len(frame)
	for name, size := range membership.Messages(frame) {
		c.Traffic[name] = Traffic{c.Traffic[name].Messages + 1, c.Traffic[name].Bytes + size}
	}
}
