// Logs in to the reference game, walks east for a second, says what it sees, and logs out.
// Its arguments are the server's address and, unless that is on this machine, the certificate's SHA-256.
using System;
using System.Threading;
using Worldmesh;

using var client = new Client(new ClientOptions
{
    Address = args.Length > 0 ? args[0] : "127.0.0.1:7777",
    CertificateSha256 = args.Length > 1 ? args[1] : null,
    Guest = "sharp",
});
Replica replica = client.Replica;
client.Welcomed += () => Console.WriteLine($"{replica.Player} has joined {replica.World.Game}");
replica.Entered += entity => Console.WriteLine($"{entity.Kind.Name} {entity.Id} is at {entity.Body.Position}");

var east = new GameInput("control") { ["X"] = 1.0 };
client.Tick += () =>
{
    if (replica.Stats.ConfirmedInputs < 30)
    {
        replica.Send(east);
        return;
    }
    Console.WriteLine($"walked to {replica.Confirmed.Position} with {replica.Self!["Health"].AsInt64()} health");
    foreach (Entity other in replica.Others) Console.WriteLine($"draws {other.Id} at {other.At(replica.ScreenTick).Position}");
    client.Logout();
};

// An engine calls Poll from its own loop, once a frame.
while (client.State != ClientState.Closed)
{
    client.Poll();
    Thread.Sleep(10);
}
Console.WriteLine(client.Reason);
return client.Reason!.Code == CloseCode.LoggedOut ? 0 : 1;
