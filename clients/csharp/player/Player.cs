using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Text;
using System.Threading;
using static System.FormattableString;

namespace Worldmesh.ScriptedRun
{
    /// <summary>The C# player of the scripted run, which clients/README.md describes.</summary>
    internal sealed class Player
    {
        private static readonly UTF8Encoding Utf8 = new UTF8Encoding(false);
        private static readonly StreamWriter Output = new StreamWriter(Console.OpenStandardOutput(), Utf8) { AutoFlush = true };

        private readonly Client _client;
        private readonly Replica _replica;
        private readonly GameInput _walk = new GameInput("walk");
        private int _stepsLeft;

        private Player(Client client)
        {
            (_client, _replica) = (client, client.Replica);
            client.Welcomed += () => Print("welcome", $"\"avatar\":\"{_replica.Avatar}\",\"space\":{Quote(_replica.Space)}");
            client.Tick += Step;
            _replica.Entered += entity => Print("enter", $"\"id\":\"{entity.Id}\"");
            _replica.Left += (entity, _) => Print("leave", $"\"id\":\"{entity.Id}\"");
            _replica.NoticeReceived += notice => Print("notice", $"\"text\":{Quote(notice["Text"].AsString())}");
            _replica.ViewError += Fail;
            _replica.Mistake += Fail;
            _replica.Predict((body, walk) =>
                body.MovedTo(body.Position + new Vec3(walk["X"].AsDouble(), walk["Y"].AsDouble()) * _replica.Shared("speed").AsDouble()));
        }

        private static void Main(string[] args)
        {
            var options = new ClientOptions { Address = args[1], CertificateSha256 = args[2] };
            if (args[0] == "quic") options.Transport = QuicTransport.Dial;
            if (args.Length > 4) options.ResumeToken = args[4];
            else options.Guest = args[3];
            using var client = new Client(options);
            var player = new Player(client);

            BlockingCollection<string> commands = ReadCommands();
            while (client.State != ClientState.Closed && !commands.IsCompleted)
            {
                try
                {
                    if (commands.TryTake(out string? command, 10)) player.Run(command.Split(' ', 2));
                    client.Poll();
                }
                catch (Exception error)
                {
                    Fail(error.ToString());
                }
            }
            if (client.Reason is CloseReason reason) Print("closed", $"\"code\":\"{NameOf(reason.Code)}\",\"text\":{Quote(reason.Message)}");
        }

        private static BlockingCollection<string> ReadCommands()
        {
            var commands = new BlockingCollection<string>();
            new Thread(() =>
            {
                using var input = new StreamReader(Console.OpenStandardInput(), Utf8);
                while (input.ReadLine() is string line) commands.Add(line);
                commands.CompleteAdding();
            })
            { IsBackground = true }.Start();
            return commands;
        }

        private static void Print(string name, string members) => Output.Write($"{{\"event\":\"{name}\",{members}}}\n");

        private static void Fail(string text) => Print("error", $"\"text\":{Quote(text)}");

        private static string Quote(string text) => $"\"{string.Concat(text.Select(c => c is < ' ' or '"' or '\\' ? Invariant($"\\u{(int)c:x4}") : c.ToString()))}\"";

        private static string Pair(Body body) => Invariant($"[{body.Position.X:R},{body.Position.Y:R}]");

        private static string NameOf(CloseCode code) => string.Concat(code.ToString().Select(c => char.IsUpper(c) ? "_" + char.ToLowerInvariant(c) : c.ToString())).TrimStart('_');

        private static double Number(string text) => double.Parse(text, CultureInfo.InvariantCulture);

        private void Run(string[] command)
        {
            switch (command[0])
            {
                case "walk":
                    double[] numbers = Array.ConvertAll(command[1].Split(' '), Number);
                    (_walk["X"], _walk["Y"], _stepsLeft) = (numbers[0], numbers[1], (int)numbers[2]);
                    break;
                case "give":
                    _replica.Send(new GameInput("give") { ["N"] = (long)Number(command[1]) });
                    break;
                case "say":
                    _replica.Send(new GameInput("say") { ["Text"] = command[1] });
                    break;
                case "travel":
                    _replica.Send(new GameInput("travel") { ["Space"] = command[1] });
                    break;
                case "view":
                    PrintView();
                    break;
                case "logout":
                    _client.Logout();
                    break;
                default:
                    Fail($"there is no command {command[0]}");
                    break;
            }
        }

        private void Step()
        {
            if (_stepsLeft == 0) return;
            _replica.Send(_walk);
            if (--_stepsLeft == 0) Print("walked", $"\"predicted\":{Pair(_replica.Predicted)}");
        }

        private void PrintView()
        {
            string view = _client.State == ClientState.Connected ? "\"connected\":true" : "\"connected\":false";
            view += ",\"transfers\":" + _client.Replica.Stats.Transfers;
            if (_replica.Self is Entity self)
            {
                view += $",\"avatar\":\"{self.Id}\",\"space\":{Quote(_replica.Space)},\"resume_token\":{Quote(_client.ResumeToken ?? "")}"
                    + $",\"predicted\":{Pair(_replica.Predicted)},\"total\":" + _replica.Global("tally")["Total"].AsInt64().ToString(CultureInfo.InvariantCulture)
                    + $",\"entities\":[{string.Join(",", _replica.Others.Append(self).Select(Describe))}]";
            }
            Print("view", view);
        }

        private string Describe(Entity entity)
        {
            var items = new List<string>();
            foreach (Value item in entity.Component("bag")["Items"]) items.Add(item.AsInt64().ToString(CultureInfo.InvariantCulture));
            return Invariant($"{{\"id\":\"{entity.Id}\",\"pos\":{Pair(entity.At(_replica.ScreenTick))},\"score\":{entity["Score"].AsInt64()},\"items\":[{string.Join(",", items)}]}}");
        }
    }
}
