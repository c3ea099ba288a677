using System;
using System.Threading.Tasks;

namespace Worldmesh
{
    /// <summary>Chooses what a hello says of who the player is.</summary>
    internal sealed class Credentials
    {
        private readonly ClientOptions _options;
        private string? _token;
        private Task<string>? _fetching;

        public Credentials(ClientOptions options)
        {
            (_options, _token, ResumeToken) = (options, options.Token, options.ResumeToken);
            if (ResumeToken == null && !CanLogIn) throw new ArgumentException("say who the player is: set Token, NewToken, Guest or ResumeToken");
        }

        public string? ResumeToken { get; set; }

        /// <summary>Whether there is a way in when the session has ended.</summary>
        public bool CanLogIn => _options.Token != null || _options.NewToken != null || _options.Guest != null;

        /// <summary>Returns the hello's key and its value, or null while a token is being fetched. It throws what the fetch throws.</summary>
        public (string Key, string Value)? Take()
        {
            if (ResumeToken != null) return ("resume", ResumeToken);
            if (_options.NewToken == null) return _token != null ? ("token", _token) : ("guest", _options.Guest!);
            Task<string> token = _fetching ??= _token != null ? Task.FromResult(_token) : _options.NewToken();
            if (!token.IsCompleted) return null;
            (_token, _fetching) = (null, null);
            return ("token", token.GetAwaiter().GetResult());
        }

        /// <summary>Gives up on a fetch, so that one which hangs does not hold up every later attempt.</summary>
        public void Abandon() => _fetching = null;
    }
}
