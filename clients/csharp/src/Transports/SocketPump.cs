using System;
using System.IO;
using System.Net;
using System.Net.Security;
using System.Net.Sockets;
using System.Security.Cryptography.X509Certificates;
using System.Threading;
using System.Threading.Tasks;

namespace Worldmesh
{
    /// <summary>
    /// Opens a WebSocket's connection and moves its bytes on two threads, since TLS in .NET either blocks or allocates.
    /// Any thread may call it, and no call waits for the network.
    /// </summary>
    internal sealed class SocketPump
    {
        // Beyond this the socket is not read, so that the server sees a slow reader and sends fresh snapshots, not more.
        private const int MaxUnread = 256 << 10;

        // How long the last bytes get to leave, and one of a host's several addresses to answer.
        private const int LingerMs = 1000, AddressMs = 2000;

        // Guards all fields, and is pulsed on every change.
        private readonly object _gate = new object();
        private readonly Writer _unread = new Writer(16 << 10);
        private readonly Writer _unsent = new Writer(4096);
        private Socket? _socket;
        private bool _open, _closing;
        private string? _failure;

        public SocketPump(ServerAddress server) => Start("worldmesh reader", () => ConnectAndRead(server));

        /// <summary>How many bytes the socket has yet to be given.</summary>
        public int Backlog
        {
            get { lock (_gate) return _unsent.Length; }
        }

        /// <summary>Appends what has arrived. With a failure, nothing more will.</summary>
        public (bool Open, string? Failure) Read(Writer to)
        {
            lock (_gate)
            {
                if (_unread.Length >= MaxUnread) Monitor.PulseAll(_gate);
                to.Raw(_unread.Span);
                _unread.Clear();
                return (_open, _failure);
            }
        }

        public void Write(ReadOnlySpan<byte> data)
        {
            lock (_gate)
            {
                if (_failure == null) _unsent.Raw(data);
                Monitor.PulseAll(_gate);
            }
        }

        /// <summary>Hangs up once what has been written has left, or soon anyway.</summary>
        public void Close()
        {
            bool open;
            lock (_gate)
            {
                (_closing, open) = (true, _open);
                Monitor.PulseAll(_gate);
            }
            if (open) Task.Delay(LingerMs).ContinueWith(_ => Fail("it was closed"), TaskScheduler.Default);
            else Fail("it was closed");
        }

        private static SslStream Secure(Stream plain, Uri url, string? pin)
        {
            string? refusal = null;
            var tls = new SslStream(plain, false, (_, certificate, _, errors) => (refusal = Verify(certificate, errors, pin)) == null);
            try
            {
                tls.AuthenticateAsClient(url.IdnHost);
                return tls;
            }
            catch (Exception) when (refusal != null)
            {
                throw new IOException(refusal);
            }
        }

        /// <summary>Returns why a certificate is refused, if it is.</summary>
        private static string? Verify(X509Certificate? certificate, SslPolicyErrors errors, string? pin)
        {
            if (pin == null) return errors == SslPolicyErrors.None ? null : $"no authority vouches for its certificate ({errors}): set CertificateSha256 if the server has made its own";
            string hash = certificate == null ? "none" : ServerAddress.HashOf(certificate.GetRawCertData());
            return string.Equals(hash, pin, StringComparison.OrdinalIgnoreCase) ? null : $"its certificate has the SHA-256 {hash}, which is not the pinned one";
        }

        private void Start(string name, Action work) => new Thread(() =>
        {
            try
            {
                work();
            }
            catch (Exception error) // on this thread it would end the game
            {
                Fail(error.GetBaseException().Message);
            }
        })
        { Name = name, IsBackground = true }.Start();

        private void Fail(string why)
        {
            Socket? socket;
            lock (_gate)
            {
                _failure ??= why;
                (socket, _socket) = (_socket, null);
                Monitor.PulseAll(_gate);
            }
            socket?.Dispose(); // which ends the other thread's call
        }

        private Socket Connect(Uri url)
        {
            IPAddress[] addresses = Dns.GetHostAddresses(url.IdnHost);
            for (int i = 0; i < addresses.Length; i++)
            {
                Socket? socket = null;
                bool last = i == addresses.Length - 1;
                try
                {
                    socket = new Socket(addresses[i].AddressFamily, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
                    lock (_gate) _socket = _failure == null ? socket : throw new IOException(_failure);
                    using var timeout = new CancellationTokenSource(last ? Timeout.Infinite : AddressMs);
                    using (timeout.Token.Register(socket.Dispose)) socket.Connect(addresses[i], url.Port);
                    return socket;
                }
                catch (Exception error)
                {
                    socket?.Dispose();
                    if (last || error is IOException) throw;
                }
            }
            throw new IOException($"{url.IdnHost} has no address");
        }

        private void ConnectAndRead(ServerAddress server)
        {
            (Uri url, string? pin) = server.WebSocketTarget();
            using var plain = new NetworkStream(Connect(url));
            using Stream stream = url.Scheme == "wss" ? Secure(plain, url, pin) : (Stream)plain;
            WebSocketFrames.Handshake(stream, url);
            lock (_gate) _open = true;
            Start("worldmesh writer", () => WriteAll(stream));

            var buffer = new byte[16 << 10];
            for (int count; (count = stream.Read(buffer, 0, buffer.Length)) > 0;)
            {
                lock (_gate)
                {
                    _unread.Raw(buffer.AsSpan(0, count));
                    while (_unread.Length >= MaxUnread && _failure == null) Monitor.Wait(_gate);
                }
            }
            Fail("the server has hung up");
        }

        private void WriteAll(Stream stream)
        {
            var buffer = new Writer(4096);
            while (true)
            {
                lock (_gate)
                {
                    while (_unsent.Length == 0 && !_closing && _failure == null) Monitor.Wait(_gate);
                    if (_unsent.Length == 0 || _failure != null) break;
                    buffer.Clear().Raw(_unsent.Span);
                    _unsent.Clear();
                }
                try
                {
                    stream.Write(buffer.Array, 0, buffer.Length);
                }
                catch (IOException)
                {
                    return; // the reader fails too, but first gets the server's last message
                }
            }
            Fail("it was closed");
        }
    }
}
