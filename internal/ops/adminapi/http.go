package adminapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"
)

// Client talks to one server's admin address. Any goroutine may use it.
type Client struct {
	address, host, port, token string
	// data is the server's data folder, or "".
	data string
	// space, unless it is empty, is what requests are about.
	space string
	// invalid is why no request can be made.
	invalid error
	http    http.Client
}

// NewClient returns a client for HOST:PORT. If token is empty, it uses the GeneratedToken of that
// address. It connects only when it is used, and that is also when a malformed address is reported.
func NewClient(address, token string) *Client {
	c := &Client{token: strings.TrimSpace(token), http: http.Client{
		// Neither a proxy nor a redirect may take the token to another server.
		Transport:     &http.Transport{Proxy: nil, IdleConnTimeout: 30 * time.Second, MaxIdleConnsPerHost: 32},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil || number == 0 || strings.ContainsAny(host, " /@?#"):
		c.invalid = errors.New("the admin address is malformed; write HOST:PORT, such as 127.0.0.1:7780")
	case strings.ContainsFunc(c.token, unicode.IsControl):
		c.invalid = errors.New("the admin token has a control character in it; copy it again")
	}
	// A server that listens on every address is reached on loopback.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	c.host, c.port, c.address = host, port, net.JoinHostPort(host, port)
	return c
}

// WithData makes a new client look for a generated token in a server's data folder too.
func (c *Client) WithData(folder string) *Client {
	c.data = folder
	return c
}

// Host returns the server's host, without the port.
func (c *Client) Host() string { return c.host }

// Address returns the server's admin address.
func (c *Client) Address() string { return c.address }

// Close frees the connections that are kept for further requests.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	method, path string
	query        url.Values
	body         any
	// key is the idempotency key of a command.
	key string
}

func fetch[T any](ctx context.Context, c *Client, limit time.Duration, r request) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, c.errSilent(limit))
	defer cancel()
	var answer T
	response, err := c.send(ctx, r)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := newDecoder(response.Body).Decode(&answer); err != nil {
		return answer, orCause(ctx, fmt.Errorf("cannot read the answer from %s: %w; check that the server is running this version", c.address, err))
	}
	return answer, nil
}

// newDecoder keeps the 64-bit numbers of an entity's state exact.
func newDecoder(r io.Reader) *json.Decoder {
	decoder := json.NewDecoder(r)
	decoder.UseNumber()
	return decoder
}

// send returns a successful response, or else an error for people.
func (c *Client) send(ctx context.Context, r request) (*http.Response, error) {
	if c.invalid != nil {
		return nil, c.invalid
	}
	var body bytes.Buffer
	if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	if c.space != "" {
		if r.query == nil {
			r.query = url.Values{}
		}
		r.query.Set(SpaceParameter, c.space)
	}
	target := url.URL{Scheme: "http", Host: c.address, Path: r.path, RawQuery: r.query.Encode()}
	token := c.token
	if token == "" && r.method == http.MethodPost {
		// It is read each time, since a restart changes it.
		if found, address := findToken(c.host, c.port, c.data); found != "" {
			token, target.Host = found, address
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodGet), target.String(), &body)
	if err != nil {
		return nil, c.errUnreachable(err)
	}
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if r.key != "" {
		outgoing.Header.Set(KeyHeader, r.key)
	}
	if token != "" {
		outgoing.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return nil, orCause(ctx, c.errUnreachable(err))
	}
	if err := c.refusal(response); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (c *Client) refusal(response *http.Response) error {
	switch version := response.Header.Get(Header); {
	case version == "":
		return c.errForeign()
	case version != Version:
		return fmt.Errorf("the server at %s has another version of the admin API; use the program that it runs", c.address)
	case response.StatusCode == http.StatusOK || response.StatusCode == http.StatusAccepted:
		return nil
	case response.StatusCode == http.StatusUnauthorized && c.token == "":
		return fmt.Errorf("the server at %s needs its admin token; set %s, or if it has no admin.token, run this as the server's user with its --data folder",
			c.address, tokenVariable)
	case response.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("the server at %s refused the admin token; give the one in its admin.token setting, or none if it has none", c.address)
	}
	var failure Failure
	if json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&failure) != nil || failure.Error == "" {
		return fmt.Errorf("the server at %s answered with status %d; check that it is running this version", c.address, response.StatusCode)
	}
	return &Refusal{response.StatusCode, failure.Error}
}

func (c *Client) errUnreachable(err error) error {
	var network *net.OpError
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("no server is running at %s; start one with \"serve\", or give its admin address with --admin", c.address)
	case errors.As(err, &network):
		return fmt.Errorf("cannot reach %s: %w; check --admin, and that the server is running", c.address, network.Err)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%s hung up without an answer; check --admin, and that the server is running", c.address)
	}
	return c.errForeign()
}

func (c *Client) errForeign() error {
	return fmt.Errorf("what answers at %s is not a worldmesh server; give the server's admin address with --admin", c.address)
}

func (c *Client) errSilent(limit time.Duration) error {
	return fmt.Errorf("%s did not answer within %s; check --admin, and that the server is running", c.address, limit)
}

// orCause prefers the reason that ctx ended to the error that this led to.
func orCause(ctx context.Context, err error) error { return cmp.Or(context.Cause(ctx), err) }
