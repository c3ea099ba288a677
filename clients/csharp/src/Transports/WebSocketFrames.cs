using System;
using System.Buffers.Binary;
using System.IO;
using System.Security.Cryptography;
using System.Text;

namespace Worldmesh
{
    /// <summary>
    /// The client's side of RFC 6455. ClientWebSocket will not do: it allocates for every message, and cannot pin a
    /// certificate on Mono.
    /// </summary>
    internal static class WebSocketFrames
    {
        public const int Continuation = 0, Binary = 2, Close = 8, Ping = 9, Pong = 10;

        /// <summary>The most of a message, which is all that a frame's short length can say.</summary>
        public const int MaxPayload = ushort.MaxValue;

        private const int MaxResponseBytes = 16 << 10;

        /// <summary>Asks for the upgrade, and reads no further than the answer. It blocks, and throws <see cref="IOException"/> if refused.</summary>
        public static void Handshake(Stream stream, Uri url)
        {
            var nonce = new byte[16];
            RandomNumberGenerator.Fill(nonce);
            string key = Convert.ToBase64String(nonce), host = url.HostNameType == UriHostNameType.IPv6 ? url.Host : url.IdnHost;
            byte[] request = Encoding.ASCII.GetBytes($"GET {url.PathAndQuery} HTTP/1.1\r\nHost: {host}{(url.IsDefaultPort ? "" : $":{url.Port}")}\r\n"
                + $"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}\r\nSec-WebSocket-Protocol: worldmesh\r\n\r\n");
            stream.Write(request, 0, request.Length);

            string[] lines = ReadResponse(stream).Split("\r\n");
            if (!lines[0].StartsWith("HTTP/1.1 101", StringComparison.Ordinal)) throw new IOException($"it answered \"{lines[0]}\"");
            if (HeaderOf(lines, "Sec-WebSocket-Accept:") != AcceptFor(key) || HeaderOf(lines, "Sec-WebSocket-Protocol:") != "worldmesh")
            {
                throw new IOException("what answers there is no worldmesh server");
            }
        }

        public static string AcceptFor(string key)
        {
#pragma warning disable CA5350 // the RFC prescribes SHA-1, and nothing rests on its strength
            using var sha1 = SHA1.Create();
#pragma warning restore CA5350
            return Convert.ToBase64String(sha1.ComputeHash(Encoding.ASCII.GetBytes(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
        }

        /// <summary>Appends a masked frame, whose payload is a head and then a body.</summary>
        public static void Write(Writer to, int opcode, ReadOnlySpan<byte> head, ReadOnlySpan<byte> body, ReadOnlySpan<byte> mask)
        {
            int length = head.Length + body.Length;
            to.U8(0x80 | opcode);
            to.U8(0x80 | Math.Min(length, 126));
            if (length >= 126) BinaryPrimitives.WriteUInt16BigEndian(to.Extend(2), (ushort)length);
            to.Raw(mask);
            to.Raw(head);
            to.Raw(body);
            Span<byte> payload = to.Span.Slice(to.Length - length);
            for (int i = 0; i < length; i++) payload[i] ^= mask[i & 3];
        }

        /// <summary>Returns the size of the first frame, or 0 if it has not all arrived. It throws <see cref="IOException"/> for a bad one.</summary>
        public static int TryRead(ReadOnlySpan<byte> data, out int opcode, out bool final, out ReadOnlySpan<byte> payload)
        {
            (opcode, final) = (0, false);
            payload = default;
            if (data.Length < 2) return 0;
            if ((data[0] & 0x70) != 0 || data[1] > 126) throw new IOException("a WebSocket frame is compressed, masked or too large");
            int start = data[1] == 126 ? 4 : 2;
            if (data.Length < start) return 0;
            int length = start == 4 ? BinaryPrimitives.ReadUInt16BigEndian(data.Slice(2)) : data[1];
            if (data.Length < start + length) return 0;
            (opcode, final) = (data[0] & 15, data[0] >= 0x80);
            payload = data.Slice(start, length);
            return start + length;
        }

        private static string ReadResponse(Stream stream)
        {
            var text = new StringBuilder();
            for (uint last = 0; last != 0x0d0a0d0a;)
            {
                int next = stream.ReadByte();
                if (next < 0 || text.Length == MaxResponseBytes) throw new IOException("it did not answer the request for a WebSocket");
                text.Append((char)next);
                last = (last << 8) | (uint)next;
            }
            return text.ToString();
        }

        private static string? HeaderOf(string[] lines, string name) =>
            Array.Find(lines, line => line.StartsWith(name, StringComparison.OrdinalIgnoreCase))?.Substring(name.Length).Trim();
    }
}
