namespace Worldmesh
{
    /// <summary>
    /// A second connection, to the avatar's node, that is to continue the first. Until the first says to switch, snapshots
    /// are taken from both and per-tick inputs go on both, but the second's stream is only kept.
    /// </summary>
    internal sealed class Transfer
    {
        // How long the server's ticket is good for.
        private const double TimeoutMs = 15_000;

        private static readonly string[] Capabilities = { "transfer" };

        private readonly Connection _first;
        private readonly string _ticket;
        private readonly double _giveUpAt;

        public Transfer(Connection first, Connection second, string ticket, double now)
        {
            (_first, Second, _ticket, _giveUpAt) = (first, second, ticket, now + TimeoutMs);
            second.HoldsStream = true;
        }

        public Connection Second { get; }

        /// <summary>Presents the ticket once the node has answered, and reports whether the transfer can still succeed.</summary>
        public bool Advance(double now)
        {
            if (Second.HasOpened && _first.Second == null)
            {
                Second.SendMessage(Hello.Encode("ticket", _ticket, Capabilities, null));
                _first.Second = Second;
            }
            return _first.Error == null && now < _giveUpAt;
        }

        /// <summary>Returns the second connection, with its stream to be read, or null if it never got as far as its hello.</summary>
        public Connection? Complete(double now)
        {
            (Second.HoldsStream, Second.HeardAt) = (false, now);
            return _first.Second;
        }

        public void Abandon(CloseReason reason)
        {
            _first.Second = null;
            Second.Close(reason);
        }
    }
}
