// Package client connects to a world, and keeps a replica of what the player sees. Fields and
// inputs go by name, as the server describes them at login, so one client works with any game.
//
// # Logging in and out
//
// [Dial] logs in with [Options], and a [Dialer] does so for many clients on one socket.
// [Client.Logout] waits for the save; [Client.Close] leaves the avatar in the world for a while.
//
// # Reading the world
//
// The [Replica] follows the server by itself. Read it inside [Client.Do], or from [Handlers].
// [Replica.Self] and [Replica.Others] give each [Entity], and a [Record] has the fields.
// [Entity.Component] gives a component, and the handlers Field and Item say what has changed in it.
//
// # Sending
//
// [Client.Send] and [Replica.Send] send an input. Send the per-tick one from the handler Tick.
//
// # Drawing
//
// Place other entities with [Entity.At] at [Replica.ScreenTick], and the avatar with
// [Replica.Predict] and [Replica.Smoothed].
//
// # Losing the connection
//
// The client gets its avatar back by itself, on any node of a cluster. [Client.Done] tells when it
// has stopped for good, and a [CloseError] why the server sent it away.
package client
