package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// An event is one server-sent event.
type event struct {
	name, id string
	data     []byte
	retry    time.Duration
}

var eventReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16<<10) }}

// readEvents calls each for every event, until the stream ends.
func readEvents(r io.Reader, each func(event)) error {
	in := eventReaders.Get().(*bufio.Reader)
	defer eventReaders.Put(in)
	in.Reset(&lineFeeds{Reader: r})
	for e, mark := (event{}), "\uFEFF"; ; mark = "" {
		line, err := readLine(in, MaxResult-len(e.data))
		line = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte("\n")), []byte(mark))
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch value = bytes.TrimPrefix(value, []byte(" ")); string(field) {
		case "data":
			if e.data != nil {
				value = append(append(e.data, '\n'), value...)
			}
			if e.data = value; value == nil {
				e.data = []byte{}
			}
		case "event":
			e.name = string(value)
		case "id":
			e.id = string(value)
		case "retry":
			ms, _ := strconv.ParseUint(string(value), 10, 32)
			e.retry = time.Duration(ms) * time.Millisecond
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(line) == 0 {
			each(e)
			e = event{}
		}
	}
}

// lineFeeds reads CRLF and CR, which also end a stream's lines, as LF.
type lineFeeds struct {
	io.Reader
	afterCR bool
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	kept := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !l.afterCR {
			kept = append(kept, c)
		}
		l.afterCR = c == '\r'
	}
	return len(kept), err
}

// keepAlive is under the minute after which proxies and clients give up on silence.
const keepAlive = 15 * time.Second

// A Responder answers one HTTP request: with plain JSON if the response is all
// that there is to say, and with a stream of events if anything comes before it.
type Responder struct {
	w         http.ResponseWriter
	canStream bool

	mu               sync.Mutex
	timer            *time.Timer
	streaming, ended bool
}

// NewResponder returns a responder, on which [Responder.End] must be called.
func NewResponder(w http.ResponseWriter, canStream bool) *Responder {
	r := &Responder{w: w, canStream: canStream}
	if canStream {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.timer = time.AfterFunc(keepAlive, func() { _ = r.Send(nil) })
	}
	return r
}

var errNoStream = errors.New("the client cannot be sent messages here")

// Send writes a message ahead of the response. nil only opens the stream, or keeps it alive.
func (r *Responder) Send(m *Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended || !r.canStream {
		return errNoStream
	}
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-cache")
		r.w.Header().Set("X-Accel-Buffering", "no")
	}
	r.timer.Reset(keepAlive)
	return r.event(m)
}

func (r *Responder) event(m *Message) error {
	out := []byte(":\n\n")
	if m != nil {
		out = append(m.Append([]byte("event: message\ndata: ")), "\n\n"...)
	}
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(4 * keepAlive)) // Not every writer has one.
	defer control.SetWriteDeadline(time.Time{})                 //nolint:errcheck // Likewise.
	if _, err := r.w.Write(out); err != nil {
		return err
	}
	return control.Flush()
}

// End writes the response, if there is one. status counts only if no stream was opened.
func (r *Responder) End(status int, m *Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended = true; r.timer != nil {
		r.timer.Stop()
	}
	switch {
	case m != nil && r.streaming:
		_ = r.event(m)
	case m != nil:
		WriteMessage(r.w, status, m)
	case !r.streaming:
		r.w.WriteHeader(http.StatusAccepted)
	}
}

// WriteMessage sends one message as a whole HTTP response.
func WriteMessage(w http.ResponseWriter, status int, m *Message) {
	b := buffers.Get().(*[]byte)
	defer release(b)
	*b = m.Append((*b)[:0])
	WriteJSON(w, status, *b)
}
