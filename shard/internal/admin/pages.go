package admin

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

// mapFiles are built from map/src by "make web".
//
//go:embed map/dist
var mapFiles embed.FS

// clientFiles have the browser client as one module, so that a game's page needs no bundler.
//
//go:embed client/dist/main.js
var clientFiles embed.FS

const mapPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// playPolicy lets a game's page run only its own scripts. To a browser WebTransport is https, and
// the players' address may be that of any node.
const playPolicy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; " +
	"img-src 'self' data: blob:; connect-src 'self' https: wss: ws:; object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// addPages serves files that hold nothing of the world, and so need no token.
func addPages(mux *http.ServeMux, play fs.FS) {
	liveMap, _ := fs.Sub(mapFiles, "map/dist") // the path is valid
	mux.Handle("GET /{$}", files("/", liveMap, mapPolicy))
	mux.Handle("GET /map/", files("/map/", liveMap, mapPolicy))
	mux.HandleFunc("GET /client.js", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, clientFiles, "client/dist/main.js")
	})
	if play == nil {
		mux.HandleFunc("GET "+adminapi.PathPlay, func(w http.ResponseWriter, _ *http.Request) {
			plain(w, http.StatusNotFound, "This game has no web page: set Page in its cmd.App.")
		})
		return
	}
	mux.Handle("GET "+adminapi.PathPlay, files(adminapi.PathPlay, play, playPolicy))
}

func files(prefix string, folder fs.FS, policy string) http.Handler {
	serve := http.StripPrefix(strings.TrimSuffix(prefix, "/"), http.FileServerFS(folder))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		serve.ServeHTTP(w, r)
	})
}
