package schema

// The limits of a type, whether it comes from a game or over the network.
const (
	// DefaultStringBytes, DefaultBytes and DefaultItems are the ceilings of a field without the tag max.
	DefaultStringBytes = 4096
	DefaultBytes       = 1 << 20
	DefaultItems       = 1 << 16
	// MaxLength is the highest ceiling that a tag may set.
	MaxLength = 4 << 20
	// MaxDepth is how deeply structs and collections may nest.
	MaxDepth = 32
	// MaxFixedBytes bounds the memory of a Go type, without what it points at.
	MaxFixedBytes = 1 << 20
	// maxPackedBytes bounds any one value, even an entity with all its components.
	maxPackedBytes = 512 << 20
)
