namespace Worldmesh
{
    /// <summary>Counts over a client's whole life, which it keeps up to date. Read them on the thread that polls.</summary>
    public sealed class Stats
    {
        /// <summary>The ticks of which a snapshot was applied.</summary>
        public long Snapshots { get; internal set; }

        /// <summary>Those that came late or twice.</summary>
        public long StaleSnapshots { get; internal set; }

        public long ViewErrors { get; internal set; }
        public long ConfirmedInputs { get; internal set; }
        public long UndeliveredInputs { get; internal set; }

        /// <summary>How often the prediction was wrong.</summary>
        public long Corrections { get; internal set; }

        /// <summary>A running mean of the time from a per-tick input to the snapshot that shows it.</summary>
        public double InputLatencyMs { get; internal set; }

        public long Reconnects { get; internal set; }

        /// <summary>Changes to the avatar's node, which raise no event.</summary>
        public long Transfers { get; internal set; }

        /// <summary>Payload, without the transport's share.</summary>
        public long BytesReceived { get; internal set; }

        /// <inheritdoc cref="BytesReceived"/>
        public long BytesSent { get; internal set; }
    }
}
