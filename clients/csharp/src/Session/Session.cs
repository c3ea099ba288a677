using System;
using System.Collections.Generic;

namespace Worldmesh
{
    internal interface ISessionListener
    {
        bool WaitsInQueue { get; }

        void OnWelcome(Welcome welcome, bool sameConnection);

        void OnMessage(ReadOnlySpan<byte> message);

        void OnDatagram(ReadOnlySpan<byte> datagram);

        void OnQueue(int place, int length);

        void OnState();
    }

    /// <summary>Keeps a player logged in, over as many connections as it takes.</summary>
    internal sealed class Session
    {
        // A living node is never quiet for the first of these, and after the second it is worth dialling again.
        private const double SilentMs = 1000, RedialMs = 5000;
        private const double PadEveryMs = 250;
        private const double FirstDialMs = 10_000, DialMs = 4000;

        // The server's 10 s for a login, and the longest time between two messages about the queue.
        private const double LoginMs = 12_000;
        private const double IdleMs = 30_000;

        // How soon after its login a connection must end to count as a failed attempt.
        private const double ShortLivedMs = 1000;

        // The most that one poll adds to the session's time, so that a game which has stalled does not blame the server.
        private const double MaxPollGapMs = 500;

        private static readonly string[] WithQueue = { "spaces", "transfer", "rest", "queue" }, WithoutQueue = { "spaces", "transfer", "rest" };
        private static readonly CloseReason NotNeeded = new CloseReason(CloseCode.Closed, "the connection is not needed");
        private static readonly CloseReason Silence = new CloseReason(CloseCode.Lost, "the server has gone silent");
        private static readonly CloseReason Switched = new CloseReason(CloseCode.Moved, "the connection goes on at another node");

        private readonly ClientOptions _options;
        private readonly ISessionListener _listener;
        private readonly Stats _stats;
        private readonly Credentials _credentials;
        private readonly Route _route = new Route();

        // The last world of each space. A server describes a space only once on a connection.
        private readonly Dictionary<string, World> _worlds = new Dictionary<string, World>();
        private readonly ServerAddress _first;
        private string? _worldSha256;
        private Nodes _nodes = Nodes.None;

        // The last connection that was welcomed, and the one that is being made.
        private Connection? _current, _candidate;
        private Transfer? _transfer;

        // The key of the candidate's hello, once that is out.
        private string? _saidHello;

        // Set once a hello has gone out that may have displaced the current connection.
        private bool _displacing;
        private bool _leaving;
        private Connection? _loggedOutOn;
        private double? _polledAt;
        private double _now, _joinedAt, _paddedAt, _giveUpAt;

        public Session(ClientOptions options, ISessionListener listener, Stats stats)
        {
            (_options, _listener, _stats) = (options, listener, stats);
            _credentials = new Credentials(options);
            _first = new ServerAddress(options.Address, options.CertificateSha256);
            _first.Check();
        }

        public ClientState State { get; private set; }
        public CloseReason? Reason { get; private set; }
        public string? ResumeToken => _credentials.ResumeToken;

        /// <summary>How long the current connection has been of no use.</summary>
        private double SilentFor => _current is { Error: null } ? _now - _current.HeardAt : double.PositiveInfinity;

        public void Poll(double now)
        {
            if (State == ClientState.Closed) return;
            _now += Math.Clamp(now - _polledAt ?? 0, 0, MaxPollGapMs);
            _polledAt = now;
            if (_current is { Error: null }) Serve(_current);
            if (_transfer != null) Advance(_transfer);
            if (_candidate != null) Advance(_candidate);
            if (State == ClientState.Closed) return;

            if (_leaving && (_current == null || _current.Error != null)) End(_current?.Error ?? new CloseReason(CloseCode.Closed, "the player logged out before they had logged in"));
            else if (State == ClientState.Connecting && _candidate == null) Dial(_first);
            else if (State != ClientState.Connecting) Watch();
        }

        /// <summary>Sends what the replica has to say, and after that a logout which is due.</summary>
        public void Flush(Replica replica)
        {
            if (_current is not { Error: null }) return;
            replica.Flush(_current);
            if (!_leaving || _loggedOutOn == _current) return;
            _loggedOutOn = _current;
            _current.SendMessage(new[] { StreamType.Logout });
        }

        public void Logout() => _leaving = true;

        public void Close() => End(new CloseReason(CloseCode.Closed, "the client has closed"));

        private void End(CloseReason reason)
        {
            _current?.Close(reason);
            DropCandidate();
            DropTransfer();
            Enter(ClientState.Closed, reason);
        }

        private void Enter(ClientState state, CloseReason? reason)
        {
            if (State == state || State == ClientState.Closed) return;
            (State, Reason) = (state, reason);
            _listener.OnState();
        }

        /// <summary>Passes on all that has arrived, and ends the session if the connection has ended for good.</summary>
        private void Serve(Connection connection)
        {
            Receive(connection);
            while (connection != _current) Receive(connection = _current!); // it has said to switch
            if (_now - connection.HeardAt >= IdleMs) connection.Close(Silence);
            if (connection.Error is not CloseReason error) return;
            if (error.Code == CloseCode.SessionEnded) _credentials.ResumeToken = null;
            bool ownResume = error.Code == CloseCode.Replaced && _displacing;
            if (_leaving || _options.ReconnectFor <= TimeSpan.Zero || !(MayGoOn(error) || ownResume)) End(error);
        }

        private bool MayGoOn(CloseReason error) => error.Retry || (error.Code == CloseCode.SessionEnded && _credentials.CanLogIn);

        private void Receive(Connection connection)
        {
            try
            {
                while (connection.TryReceive(_now, out ReadOnlySpan<byte> data, out bool isDatagram))
                {
                    if (!isDatagram) TakeMessage(connection, data);
                    else if (connection == _current || connection == _current?.Second) _listener.OnDatagram(data);
                }
            }
            catch (Exception error) when (error is ProtocolException or FormatException or OverflowException)
            {
                connection.Close(new CloseReason(CloseCode.Protocol, "the server broke the protocol: " + error.Message));
            }
        }

        private void TakeMessage(Connection connection, ReadOnlySpan<byte> message)
        {
            switch (message[0])
            {
                case StreamType.Welcome:
                    TakeWelcome(connection, new Welcome(message, _worlds.Values));
                    break;
                case StreamType.Queue:
                    JsonValue queue = JsonValue.Parse(message.Slice(1));
                    _listener.OnQueue(queue["place"].AsInt32(), queue["length"].AsInt32());
                    break;
                case StreamType.Nodes:
                    _nodes = new Nodes(JsonValue.Parse(message.Slice(1)));
                    break;
                case StreamType.Transfer when connection == _current:
                    BeginTransfer(connection, JsonValue.Parse(message.Slice(1)));
                    break;
                case StreamType.Switch when connection == _current:
                    _listener.OnMessage(message);
                    SwitchFrom(connection);
                    break;
                default:
                    if (connection == _current) _listener.OnMessage(message);
                    break;
            }
        }

        private void BeginTransfer(Connection first, JsonValue invitation)
        {
            DropTransfer();
            ServerAddress to = Nodes.AddressOf(invitation["to"]);
            _transfer = new Transfer(first, new Connection(to, _options.Transport(to), _stats, _now), invitation["ticket"].AsString(), _now);
        }

        private void Advance(Transfer transfer)
        {
            Receive(transfer.Second);
            if (_displacing || !transfer.Advance(_now)) DropTransfer();
        }

        /// <summary>Without a second connection, the session resumes as after a drain.</summary>
        private void SwitchFrom(Connection first)
        {
            first.Close(Switched);
            if (_transfer?.Complete(_now) is not Connection second) return;
            (_current, _transfer) = (second, null);
            _stats.Transfers++;
        }

        private void DropTransfer()
        {
            _transfer?.Abandon(NotNeeded);
            _transfer = null;
        }

        private void TakeWelcome(Connection connection, Welcome welcome)
        {
            (_worlds[welcome.Space], _worldSha256, _credentials.ResumeToken) = (welcome.World, welcome.World.Sha256, welcome.ResumeToken);
            if (Misfit(welcome.World) is string misfit)
            {
                End(new CloseReason(CloseCode.Mismatch, misfit));
                return;
            }
            bool same = connection == _current;
            if (same)
            {
                connection.BeginEra();
            }
            else
            {
                _current?.Close(NotNeeded);
                if (_current != null) _stats.Reconnects++;
                (_current, _candidate, _saidHello, _displacing, _joinedAt) = (connection, null, null, false, _now);
            }
            _listener.OnWelcome(welcome, same);
            Enter(ClientState.Connected, null);
        }

        private string? Misfit(World world)
        {
            try
            {
                return _options.CheckWorld?.Invoke(world);
            }
            catch (Exception error)
            {
                return "CheckWorld has thrown: " + error.Message;
            }
        }

        /// <summary>Looks for another connection for as long as the current one is dead or silent.</summary>
        private void Watch()
        {
            Connection current = _current!;
            // The server repeats a close that was lost only in answer to a packet.
            if ((_leaving || SilentFor >= SilentMs) && _now - _paddedAt >= PadEveryMs)
            {
                _paddedAt = _now;
                current.Pad();
            }
            if (SilentFor < SilentMs || _leaving || _options.ReconnectFor <= TimeSpan.Zero)
            {
                // A hello cannot be taken back, so its answer is awaited.
                if (_saidHello == null) DropCandidate();
                _displacing &= _candidate != null;
                if (SilentFor < SilentMs) Enter(ClientState.Connected, null);
                return;
            }
            if (State == ClientState.Connected)
            {
                CloseReason cause = current.Error ?? Silence;
                _giveUpAt = _now + _options.ReconnectFor.TotalMilliseconds;
                _route.Begin(_now, cause.Code == CloseCode.Limit || (_now - _joinedAt < ShortLivedMs && cause.Code != CloseCode.Moved));
                Enter(ClientState.Reconnecting, cause);
            }
            if (_candidate != null || State == ClientState.Closed) return;
            if (_now >= _giveUpAt) End(Reason!);
            // A node waits only so long for a hello, so it is not dialled long before that may be sent.
            else if (SilentFor + SilentMs >= _nodes.PatienceMs && _route.Next(_now, _nodes.Others, SameNode(current.Server)) is ServerAddress next) Dial(next);
        }

        private ServerAddress? SameNode(ServerAddress dialled) => SilentFor < RedialMs ? null
            : dialled.CertificateSha256 == null ? dialled
            : new ServerAddress(dialled.Address, _nodes.SelfSha256 ?? dialled.CertificateSha256, dialled.WebSocketUrl);

        private void Dial(ServerAddress server) => _candidate = new Connection(server, _options.Transport(server), _stats, _now);

        private void DropCandidate()
        {
            _candidate?.Close(NotNeeded);
            _credentials.Abandon();
            (_candidate, _saidHello) = (null, null);
        }

        /// <summary>Takes the candidate from its dial to its welcome.</summary>
        private void Advance(Connection candidate)
        {
            Receive(candidate);
            if (candidate == _current) Serve(candidate);
            if (candidate != _candidate) return;

            double allowedMs = candidate.HasOpened ? LoginMs : State == ClientState.Connecting ? FirstDialMs : DialMs;
            if (_now - candidate.HeardAt >= allowedMs) candidate.Fail("it did not answer in time");
            bool mayGreet = !_leaving && SilentFor >= Math.Max(SilentMs, _nodes.PatienceMs);
            if (candidate is { Error: null, HasOpened: true } && _saidHello == null && mayGreet) Greet(candidate);
            if (candidate.Error is CloseReason error) TakeFailure(candidate.Server, error);
        }

        private void Greet(Connection candidate)
        {
            (string Key, string Value)? who;
            try
            {
                who = _credentials.Take();
            }
            catch (Exception error) // the game's login service may be down for the moment too
            {
                candidate.Close(new CloseReason(CloseCode.Unreachable, "cannot get a login token: " + error.Message));
                return;
            }
            if (who is not (string key, string value)) return;
            byte[] hello = Hello.Encode(key, value, _listener.WaitsInQueue ? WithQueue : WithoutQueue, _worldSha256);
            if (hello.Length > Protocol.MaxHello) candidate.Close(new CloseReason(CloseCode.Denied, $"the {key} is too long for a hello of {Protocol.MaxHello} bytes"));
            candidate.SendMessage(hello);
            (_saidHello, _displacing, candidate.HeardAt) = (key, true, _now);
        }

        private void TakeFailure(ServerAddress server, CloseReason error)
        {
            bool spent = _saidHello == "resume" && error.Code == CloseCode.SessionEnded;
            DropCandidate();
            if (spent) _credentials.ResumeToken = null;
            if (SilentFor < SilentMs || _leaving) return; // the old connection has come back, or has the last word
            if (spent && _credentials.CanLogIn) Dial(server);
            else if (State == ClientState.Connecting || !error.Retry) End(error);
            else Reason = error;
        }
    }
}
