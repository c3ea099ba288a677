package admin

import (
	"net/http"
	"time"
)

// backupStall is how long a client may read nothing of a backup. The server holds memory for it meanwhile.
const backupStall = time.Minute

// backupStream lets an answer take any time for as long as it gets on.
type backupStream struct {
	to    http.ResponseWriter
	begun bool
}

func (s *backupStream) Write(data []byte) (int, error) {
	if !s.begun {
		s.begun = true
		s.to.Header().Set("Content-Type", "application/octet-stream")
	}
	control := http.NewResponseController(s.to)
	_ = control.SetWriteDeadline(time.Now().Add(backupStall)) // without it, the server's own limit holds
	n, err := s.to.Write(data)
	if err == nil {
		err = control.Flush()
	}
	return n, err
}

// backup leaves it to the stream to say what has failed, once that has begun.
func (a *address) backup(w http.ResponseWriter, r *http.Request) {
	stream := &backupStream{to: w}
	if err := a.Backup(r.Context(), stream); err != nil && !stream.begun {
		fail(w, unavailable(err))
	}
}
