package adminapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// PathBackup takes POST, and so always needs the token. It gives what package backup reads.
const PathBackup = "/v1/backup"

// Backup has the server take one, and calls read with the stream.
func (c *Client) Backup(ctx context.Context, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(agreementTime, func() { cancel(c.errSilent(agreementTime)) })
	defer patience.Stop()
	response, err := c.send(ctx, request{method: http.MethodPost, path: PathBackup})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return read(readerFunc(func(into []byte) (int, error) {
		patience.Reset(agreementTime)
		n, err := response.Body.Read(into)
		if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns it bare
			err = orCause(ctx, fmt.Errorf("the server at %s has broken the backup off; check that it is still running", c.address))
		}
		return n, err
	}))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }
