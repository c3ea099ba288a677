package world

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Command is something that the outside can ask of the world. It is immutable once the game is compiled.
type Command struct {
	Name string
	// Request and Receipt are its types of event.
	Request, Receipt uint16
	// Remember is for how many ticks a key keeps its answer.
	Remember Tick
	// These say who has a handler: the world itself, the avatars, and any other kind.
	ForWorld, ForPlayers, ForOthers bool
	// ForRecords names the kinds of record that have one.
	ForRecords []string

	// Parse returns the payload of the command that a request in JSON stands for.
	Parse func(header CommandHeader, record Address, request []byte) ([]byte, error)
	// NoReply returns the payload of a receipt that has only a status and, if that is CommandDone, an error.
	NoReply func(header CommandHeader, failure string) []byte
	// Reply returns the reply in a receipt's payload as JSON, or its error.
	Reply func(payload []byte) ([]byte, error)
}

// CommandNamed returns the command of that name, or an error that lists those which there are.
func (r *Rules) CommandNamed(name string) (*Command, error) {
	var names []string
	for _, c := range r.Commands {
		if names = append(names, c.Name); c.Name == name {
			return c, nil
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the game has no commands: declare one with region.NewCommand")
	}
	return nil, fmt.Errorf("the game has no command %q: use one of %q", name, slices.Sorted(slices.Values(names)))
}

// Addressee is whom a command is for. The zero value is the world itself. It is a plain value.
type Addressee struct {
	ID     ID
	Player bool
	// Record and Key are set in place of those for a record.
	Record, Key string
}

// CommandFaulted is the answer to a command whose handler has had a fault.
const CommandFaulted = "the command has had no effect, since game code failed or removed the entity: see the server's log"

// Message returns the input that carries a request, which is JSON, under an idempotency key.
func (c *Command) Message(key string, to Addressee, request []byte) (Event, error) {
	switch {
	case to.Record != "" && !slices.Contains(c.ForRecords, to.Record):
		return Event{}, fmt.Errorf("the command %q has no handler for a record %.100q: the records that have one are %q", c.Name, to.Record, c.ForRecords)
	case to.Record != "":
	case to.ID == 0 && !c.ForWorld && !c.ForPlayers && !c.ForOthers:
		return Event{}, fmt.Errorf("the command %q needs a record: give one such as %s/KEY, with --record or ?record=", c.Name, c.ForRecords[0])
	case to.ID == 0 && !c.ForWorld:
		return Event{}, fmt.Errorf("the command %q needs an addressee: give a player's name or an entity's id, with --to or ?to=", c.Name)
	case to.Player && !c.ForPlayers, to.ID != 0 && !c.ForPlayers && !c.ForOthers:
		return Event{}, fmt.Errorf("the command %q has no handler for that addressee: give another, or none", c.Name)
	}
	canonical, err := canonicalJSON(request)
	if err != nil {
		return Event{}, fmt.Errorf("the request is not JSON: %w: send one value, such as {}", err)
	}
	if to.Record != "" {
		canonical = fmt.Appendf(canonical, " %q", to.Key) // without the record's name, which a patch may change
	}
	word := binary.LittleEndian.Uint64
	hash, digest := sha256.Sum256([]byte(key)), sha256.Sum256(binary.LittleEndian.AppendUint64(canonical, uint64(to.ID)))
	payload, err := c.Parse(CommandHeader{Key: CommandKey{word(hash[:]), word(hash[8:])}, Digest: word(digest[:])}, Address{Record: to.Record, Key: to.Key}, request)
	if err != nil {
		return Event{}, fmt.Errorf("the request does not fit the command %q: %w", c.Name, err)
	}
	seq := uint32(word(hash[16:])) &^ SeqFlags
	if to.Player {
		seq |= PlayerSeq
	}
	return Event{EventKey: EventKey{Target: to.ID, Seq: seq, Returned: true}, Type: c.Request, Payload: payload}, nil
}

// canonicalJSON makes spacing and the order of keys irrelevant. A digest of the packed request would
// not survive a patch that changes its type.
func canonicalJSON(text []byte) ([]byte, error) {
	var value any
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil { // a decoder would pass over a second value
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// What a receipt can say besides the game's own reply or error.
var (
	ErrKeyUsed = errors.New("the idempotency key has been used for another request: send the same request again, or use a new key")
	ErrWaiting = errors.New("the player is offline, so the command runs when they next log in")
)

// Answers reports whether a receipt with a command's key has something to tell its sender.
func (r *Rules) Answers(receipt, command *Event) bool {
	return ReadCommandHeader(receipt.Payload).Status != CommandSent || !r.isReceiptOf(receipt, command)
}

func (r *Rules) isReceiptOf(receipt, command *Event) bool {
	return r.Events[receipt.Type].Of == r.Events[command.Type].Of && ReadCommandHeader(receipt.Payload).Digest == ReadCommandHeader(command.Payload).Digest
}

// Answer returns the reply, in JSON, of a receipt that Answers a command.
func (r *Rules) Answer(receipt, command *Event) ([]byte, error) {
	switch {
	case !r.isReceiptOf(receipt, command):
		return nil, ErrKeyUsed
	case ReadCommandHeader(receipt.Payload).Status == CommandWaiting:
		return nil, ErrWaiting
	}
	return r.CommandOf(receipt).Reply(receipt.Payload)
}

// ReceiptFor returns a receipt that has no reply.
func (r *Rules) ReceiptFor(command *Event, status CommandStatus, failure string) Event {
	c, header := r.CommandOf(command), ReadCommandHeader(command.Payload)
	header.Status = status
	return Event{EventKey: EventKey{Sender: command.Target, Sent: command.Sent}, Type: c.Receipt, Payload: c.NoReply(header, failure)}
}

// CommandOf returns the command that an event of RoleCommand or RoleReceipt belongs to.
func (r *Rules) CommandOf(e *Event) *Command { return r.Commands[r.Events[e.Type].Of] }
