using System;

namespace Worldmesh
{
    /// <summary>What a transport has to report. The numbers are those of the native QUIC library.</summary>
    public enum TransportEvent
    {
        None = 0,

        /// <summary>The server has answered, and sending can start.</summary>
        Opened = 1,

        /// <summary>Bytes of the stream, cut anywhere.</summary>
        Stream = 2,
        Datagram = 3,

        /// <summary>The server has closed the connection. The data is a byte with its code, and its reason in UTF-8.</summary>
        Closed = 4,

        /// <summary>The connection could not be made, or has broken. The data is the reason in UTF-8.</summary>
        Failed = 5,
    }

    /// <summary>One connection, with a reliable stream and datagrams. No method blocks or throws. The client calls them on the thread that polls.</summary>
    public interface ITransport : IDisposable
    {
        /// <summary>Returns the next event. Its data belongs to the transport, and holds until the next call of this method.</summary>
        TransportEvent Receive(out ReadOnlySpan<byte> data);

        /// <summary>Copies and sends all of the bytes.</summary>
        void SendStream(ReadOnlySpan<byte> data);

        /// <summary>Copies and sends a datagram, or drops it.</summary>
        void SendDatagram(ReadOnlySpan<byte> data);
    }
}
