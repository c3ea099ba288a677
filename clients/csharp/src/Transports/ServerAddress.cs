using System;
using System.Linq;
using System.Security.Cryptography;

namespace Worldmesh
{
    /// <summary>A node to dial. It never changes.</summary>
    public sealed class ServerAddress
    {
        public ServerAddress(string address, string? certificateSha256 = null, string? webSocketUrl = null) =>
            (Address, CertificateSha256, WebSocketUrl) = (address, string.IsNullOrEmpty(certificateSha256) ? null : certificateSha256, webSocketUrl);

        /// <summary>HOST:PORT, or a WebSocket URL that the program has given.</summary>
        public string Address { get; }

        /// <summary>The hash to pin at <see cref="Address"/>, in hexadecimal, or null to trust the system's authorities.</summary>
        public string? CertificateSha256 { get; }

        /// <summary>That of a proxy in front of the node, whose certificate is an authority's.</summary>
        public string? WebSocketUrl { get; }

        /// <summary>Where a WebSocket goes, and what it pins there.</summary>
        /// <exception cref="ArgumentException">The address is not valid, or would send tokens over a network in the clear.</exception>
        internal (Uri Url, string? Pin) WebSocketTarget()
        {
            string text = WebSocketUrl ?? Address;
            bool isUrl = text.Contains("://", StringComparison.Ordinal), hasPort = text.LastIndexOf(':') > text.LastIndexOf(']');
            if (!Uri.TryCreate(isUrl ? text : $"wss://{text}/play", UriKind.Absolute, out Uri? url) || url.Scheme is not ("ws" or "wss") || !(isUrl || hasPort))
            {
                throw new ArgumentException($"the server's address must be HOST:PORT or a ws:// or wss:// URL, not \"{text}\"");
            }
            string? pin = WebSocketUrl == null ? CertificateSha256 : null;
            if (!isUrl && pin == null && url.IsLoopback) url = new Uri($"ws://{text}/play");
            if (url.Scheme == "ws" && !url.IsLoopback) throw new ArgumentException($"{text} would send the player's token over a network in the clear: use wss://");
            return (url.AbsolutePath == "/" ? new Uri(url, "/play") : url, pin);
        }

        internal void Check()
        {
            WebSocketTarget();
            if (CertificateSha256 is string pin && (pin.Length != 64 || !pin.All(Uri.IsHexDigit))) throw new ArgumentException("a certificate's hash must be 64 hexadecimal digits");
        }

        internal static string HashOf(byte[] certificate)
        {
            using var sha256 = SHA256.Create();
            return BitConverter.ToString(sha256.ComputeHash(certificate)).Replace("-", "", StringComparison.Ordinal).ToLowerInvariant();
        }
    }
}
