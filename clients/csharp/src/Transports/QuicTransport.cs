using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Worldmesh
{
    /// <summary>
    /// QUIC, through the C client's native library worldmesh_quic, which must be where the runtime looks for plug-ins.
    /// It has no threads: the connection works only while the client is polled.
    /// </summary>
    public sealed class QuicTransport : ITransport
    {
        private const string Library = "worldmesh_quic";

        private readonly Handle? _handle;
        private readonly byte[] _failure = Encoding.UTF8.GetBytes("there is no memory for a connection");

        // A copy of what the library has received, since a span of native memory would need unsafe code.
        private readonly Writer _received = new Writer(4096);

        private QuicTransport(ServerAddress server)
        {
            try
            {
                _handle = wm_quic_dial(ToC(server.Address), ToC(server.CertificateSha256));
            }
            catch (Exception error) when (error is DllNotFoundException or EntryPointNotFoundException or BadImageFormatException)
            {
                _failure = Encoding.UTF8.GetBytes($"QUIC needs the native library {Library}, which did not load: put it beside the program, or use WebSocket");
            }
        }

        private bool IsUsable => _handle is { IsInvalid: false, IsClosed: false };

        /// <summary>For <see cref="ClientOptions.Transport"/>.</summary>
        public static ITransport Dial(ServerAddress server) => new QuicTransport(server);

        public TransportEvent Receive(out ReadOnlySpan<byte> data)
        {
            data = _failure;
            if (!IsUsable) return TransportEvent.Failed;
            TransportEvent next = wm_quic_receive(_handle!, out IntPtr bytes, out UIntPtr size);
            _received.Clear().Extend(next > TransportEvent.Opened ? (int)size : 0);
            if (_received.Length > 0) Marshal.Copy(bytes, _received.Array, 0, _received.Length);
            data = _received.Span;
            return next;
        }

        public void SendStream(ReadOnlySpan<byte> data) => Send(TransportEvent.Stream, data);

        public void SendDatagram(ReadOnlySpan<byte> data) => Send(TransportEvent.Datagram, data);

        public void Dispose() => _handle?.Dispose();

        private static byte[]? ToC(string? text) => text == null ? null : Encoding.UTF8.GetBytes(text + "\0");

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        private static extern Handle wm_quic_dial(byte[]? address, byte[]? pin);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        private static extern TransportEvent wm_quic_receive(Handle connection, out IntPtr data, out UIntPtr size);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        private static extern void wm_quic_send(Handle connection, TransportEvent channel, ref byte data, UIntPtr size);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
        private static extern void wm_quic_close(IntPtr connection);

        private void Send(TransportEvent channel, ReadOnlySpan<byte> data)
        {
            if (IsUsable && !data.IsEmpty) wm_quic_send(_handle!, channel, ref MemoryMarshal.GetReference(data), (UIntPtr)data.Length);
        }

        private sealed class Handle : SafeHandle
        {
            public Handle() : base(IntPtr.Zero, true) { }

            public override bool IsInvalid => handle == IntPtr.Zero;

            protected override bool ReleaseHandle()
            {
                wm_quic_close(handle);
                return true;
            }
        }
    }
}
