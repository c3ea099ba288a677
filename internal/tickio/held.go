package tickio

import "github.com/worldmesh/worldmesh/internal/world"

// Call is a request to a service. Nobody writes its bytes, so any goroutine may keep it.
type Call struct {
	Service *world.Service
	Request []byte
	// Reply lacks only its payload. Its key names the call, and has the tick on which that was made.
	Reply world.Event
}

// CallOf returns the call that an event of world.RoleRequest stands for.
func CallOf(rules *world.Rules, request *world.Event) Call {
	service, reply := rules.Services[rules.Events[request.Type].Of], request.Back()
	reply.Type, reply.Payload = service.Reply, nil
	return Call{service, request.Payload, reply}
}

// HeldSummary describes the durable messages that a region holds. It is a plain value.
type HeldSummary struct {
	// Hash is their share of the world hash.
	Hash uint64
	// Calls are open, Waiting are for players who are offline or for the store, and Receipts are those of commands.
	Calls, Waiting, Receipts int
}
