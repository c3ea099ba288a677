package character

// None is the record of a player whose first login the world has gone back on. They start as a newcomer.
const None = "null"
