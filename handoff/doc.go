// Package handoff holds the two things about a border that can be seen from outside the server:
// the Record of an entity that changed regions, as "handoffs --json" prints it, and the lock-free
// Mailbox through which regions pass everything to each other.
//
// A game never needs this package. A tool that reads the trace does.
package handoff
