package session

// IsDirectoryMessage tells a message that keeps directories up to date from one that carries play.
func IsDirectoryMessage(message []byte) bool { return len(message) > 0 && message[0] <= goneKind }
