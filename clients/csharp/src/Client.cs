using System;
using System.Diagnostics;

namespace Worldmesh
{
    public enum ClientState
    {
        /// <summary>Before the first welcome, in the queue included.</summary>
        Connecting,
        Connected,

        /// <summary>The connection is lost or silent. The last view stays.</summary>
        Reconnecting,
        Closed,
    }

    /// <summary>
    /// A player's connection to a world, which mends itself. Make one, add handlers, and call <see cref="Poll()"/> on
    /// every frame. Use it on one thread, where all of its events are raised.
    /// </summary>
    public sealed class Client : IDisposable, ISessionListener
    {
        private readonly Stopwatch _stopwatch = Stopwatch.StartNew();
        private readonly Session _session;
        private bool _polling;
        private bool _disposed;

        /// <exception cref="ArgumentException">The options cannot work.</exception>
        public Client(ClientOptions options)
        {
            _session = new Session(options.Copy(), this, Replica.Stats);
            Replica.OnSend = FlushOutsidePoll;
        }

        /// <summary>The replica is empty and has its world: at login, after a reconnection or a move, and when the world has been recovered.</summary>
        public event Action? Welcomed;

        /// <summary>Follows <see cref="Welcomed"/> when the player is in another space or instance than before: load its scene here.</summary>
        public event Action? SpaceChanged;

        /// <summary>The moment to send a per-tick input. It comes once for each of the server's ticks, in the last poll that gets the input there in time.</summary>
        public event Action? Tick;

        /// <summary>With a handler, the client waits when the server is full. It gets the place, where 1 is next, and the queue's length.</summary>
        public event Action<int, int>? Queued;

        /// <summary><see cref="State"/> has changed. Unless it is connected, <see cref="Reason"/> says why.</summary>
        public event Action<ClientState>? StateChanged;

        public Replica Replica { get; } = new Replica();

        public ClientState State => _session.State;

        /// <summary>Why the client is reconnecting or has ended. Otherwise it is null.</summary>
        public CloseReason? Reason => _session.Reason;

        /// <summary>Gets this session back in another client, once. It changes with each welcome. Keep it secret.</summary>
        public string? ResumeToken => _session.ResumeToken;

        bool ISessionListener.WaitsInQueue => Queued != null;

        /// <summary>
        /// Takes what has arrived, raises events, and sends what is due. It does not block. What a handler throws comes
        /// out of it at the end, and harms nothing else.
        /// </summary>
        public void Poll() => Poll(_stopwatch.Elapsed);

        /// <summary>Polls by the caller's clock, which must keep real time and never go back.</summary>
        public void Poll(TimeSpan now)
        {
            if (_polling) throw new InvalidOperationException("Poll was called from one of the client's own handlers");
            _polling = true;
            try
            {
                Replica.SetTime(now.TotalMilliseconds);
                _session.Poll(now.TotalMilliseconds);
                while (Replica.TakeTick())
                {
                    Replica.Guard.Call(Tick);
                    _session.Flush(Replica); // the server takes two new inputs in a datagram for loss
                }
                _session.Flush(Replica);
                Replica.AdvanceScreen();
            }
            finally
            {
                _polling = false;
            }
            if (_disposed) _session.Close();
            Replica.Guard.Rethrow();
        }

        /// <summary>
        /// Takes the avatar out of the world, after the reliable inputs that have been sent. Poll until the client has
        /// closed: with <see cref="CloseCode.LoggedOut"/>, the character is saved.
        /// </summary>
        public void Logout()
        {
            Replica.StopSending();
            _session.Logout();
            FlushOutsidePoll();
        }

        /// <summary>Drops the connection, at once or from a handler when the poll ends. The avatar stays for the server's grace period.</summary>
        public void Dispose()
        {
            _disposed = true;
            if (_polling) return;
            _session.Close();
            Replica.Guard.Rethrow();
        }

        void ISessionListener.OnWelcome(Welcome welcome, bool sameConnection)
        {
            bool moved = Replica.Space.Length > 0 && (Replica.Space != welcome.Space || Replica.Instance != welcome.Instance);
            Replica.Begin(welcome, sameConnection);
            Replica.Guard.Call(Welcomed);
            if (moved) Replica.Guard.Call(SpaceChanged);
        }

        void ISessionListener.OnMessage(ReadOnlySpan<byte> message) => Replica.ReceiveMessage(message);

        void ISessionListener.OnDatagram(ReadOnlySpan<byte> datagram) => Replica.ReceiveDatagram(datagram);

        void ISessionListener.OnQueue(int place, int length) => Replica.Guard.Call(Queued, place, length);

        void ISessionListener.OnState()
        {
            if (State == ClientState.Closed) Replica.End();
            Replica.Guard.Call(StateChanged, State);
        }

        private void FlushOutsidePoll()
        {
            if (!_polling) _session.Flush(Replica);
        }
    }
}
