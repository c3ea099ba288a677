using System;
using System.Threading.Tasks;

namespace Worldmesh
{
    /// <summary>Where to connect, and as whom. Set Token, NewToken, Guest or ResumeToken. A client copies it when it is made.</summary>
    public sealed class ClientOptions
    {
        /// <summary>HOST:PORT, or for WebSocket also a URL that starts with ws:// or wss://.</summary>
        public string Address { get; set; } = "";

        /// <summary>The hash of the server's certificate, in hexadecimal. Without it, an authority must have signed that.</summary>
        public string? CertificateSha256 { get; set; }

        /// <summary>A login token from the game's login service.</summary>
        public string? Token { get; set; }

        /// <summary>Fetches a token whenever one is needed and <see cref="Token"/> has been used. It is called in a poll, and must not block.</summary>
        public Func<Task<string>>? NewToken { get; set; }

        /// <summary>A name, for a server that admits guests.</summary>
        public string? Guest { get; set; }

        /// <summary>That of an earlier client, which is tried first.</summary>
        public string? ResumeToken { get; set; }

        /// <summary>How long to keep trying after a connection is lost. Zero never tries.</summary>
        public TimeSpan ReconnectFor { get; set; } = TimeSpan.FromMinutes(2);

        /// <summary>Starts a connection without blocking. The other one that comes with the library is <see cref="QuicTransport.Dial"/>.</summary>
        public Func<ServerAddress, ITransport> Transport { get; set; } = WebSocketTransport.Dial;

        /// <summary>Gets the game at each welcome. If it returns a text, the client ends with that and <see cref="CloseCode.Mismatch"/>.</summary>
        public Func<World, string?>? CheckWorld { get; set; }

        internal ClientOptions Copy() => (ClientOptions)MemberwiseClone();
    }
}
