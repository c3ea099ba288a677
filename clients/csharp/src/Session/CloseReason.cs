using System;
using System.Text;

namespace Worldmesh
{
    /// <summary>The server's codes, as in docs/protocol.md, and below zero the client's own. A later server may give others.</summary>
    public enum CloseCode
    {
        /// <summary><see cref="ClientOptions.CheckWorld"/> has refused the game.</summary>
        Mismatch = -4,

        /// <summary>The program has closed the client.</summary>
        Closed = -3,

        /// <summary>The connection has broken or fallen silent.</summary>
        Lost = -2,

        /// <summary>No connection could be made.</summary>
        Unreachable = -1,
        LoggedOut = 0,
        Protocol = 1,
        Version = 2,
        Denied = 3,
        SessionEnded = 4,
        Replaced = 5,
        Full = 6,
        Unavailable = 7,
        Shutdown = 8,
        TooSlow = 9,
        Unreadable = 10,
        Moved = 11,
        Limit = 12,
        Kicked = 13,
        Banned = 14,
    }

    /// <summary>Why a connection has ended. It never changes.</summary>
    public sealed class CloseReason
    {
        internal CloseReason(CloseCode code, string message) => (Code, Message) = (code, message);

        public CloseCode Code { get; }

        /// <summary>For people.</summary>
        public string Message { get; }

        /// <summary>Whether a later attempt may work as it is.</summary>
        public bool Retry => Code is CloseCode.Lost or CloseCode.Unreachable or CloseCode.Full or CloseCode.Unavailable
            or CloseCode.Shutdown or CloseCode.TooSlow or CloseCode.Moved or CloseCode.Limit;

        public override string ToString() => $"{Code}: {Message}";

        /// <summary>Reads the server's code and reason.</summary>
        internal static CloseReason Read(ReadOnlySpan<byte> data)
        {
            var from = new Reader(data);
            return new CloseReason((CloseCode)from.U8(), Encoding.UTF8.GetString(from.Rest));
        }
    }
}
