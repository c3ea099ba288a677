namespace Worldmesh
{
    /// <summary>The constants and the arithmetic of docs/protocol.md.</summary>
    internal static class Protocol
    {
        public const int Version = 2;
        public const ushort FirstSeq = 65531;

        public const int MaxDatagram = 1150;
        public const int MaxHello = 8192;
        public const int MaxInput = 120;
        public const int MaxReliableInput = 65536;
        public const int MaxRelay = 400;
        public const int MaxMessage = (32 << 20) + (64 << 10);
        public const double MaxFloat = 1e12;

        /// <summary>How far one sequence number is after another.</summary>
        public static int Ahead(ushort a, ushort b) => (short)(a - b);

        public static long NearestTick(long known, ushort low) => known + Ahead(low, (ushort)known);
    }

    internal static class StreamType
    {
        public const byte Hello = 1, Welcome = 2, Input = 3, Notice = 4, Logout = 5, Ready = 6;
        public const byte Nodes = 7, Close = 8, Taken = 9, State = 10, Refused = 11, Queue = 12, Transfer = 13, Switch = 14;
    }

    internal static class DatagramType
    {
        public const byte Snapshot = 1, Inputs = 2, Relay = 3, Held = 4;
    }

    /// <summary>The second byte of a record.</summary>
    internal static class Op
    {
        public const int Mask = 3, Update = 0, Spawn = 1, Despawn = 2, Block = 3;
        public const int Motion = 0x04, Moving = 0x08, Height = 0x10, Fields = 0x20, Mine = 0x40, Extension = 0x80;
    }

    internal static class BlockType
    {
        public const int Notice = 0, Values = 1, Part = 2, Behind = 3, Global = 4, Rest = 5;
    }

    /// <summary>Where the client's messages and datagrams go. It may change a datagram's first byte.</summary>
    internal interface ISink
    {
        void SendMessage(System.ReadOnlySpan<byte> message);

        void SendDatagram(System.Span<byte> datagram);
    }
}
