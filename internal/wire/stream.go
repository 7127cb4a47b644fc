package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"runtime"
	"sync"
)

// ReadLines calls each for every line that is not blank, until the input ends.
// The line is the callee's to keep. Of a line longer than limit, only the
// start is given, with ErrTooLong.
func ReadLines(r io.Reader, limit int, each func(line []byte, err error)) error {
	in := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := readLine(in, limit)
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))); errors.Is(err, ErrTooLong) {
			each(line, err)
			continue
		}
		if len(line) > 0 {
			each(line, nil)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func readLine(in *bufio.Reader, limit int) ([]byte, error) {
	part, err := in.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) && len(part) <= limit {
		return bytes.Clone(part), err
	}
	long := buffers.Get().(*[]byte)
	defer release(long)
	*long = append((*long)[:0], part...)
	for errors.Is(err, bufio.ErrBufferFull) {
		if part, err = in.ReadSlice('\n'); len(*long) <= limit {
			*long = append(*long, part...)
		}
	}
	if len(*long) > limit {
		return bytes.Clone((*long)[:min(limit, 256)]), ErrTooLong
	}
	return bytes.Clone(*long), err
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

const largestKept = 4 << 20

func release(b *[]byte) {
	if cap(*b) <= largestKept {
		buffers.Put(b)
	}
}

// leadingID returns the id of a message of which only the start is known, if it is there.
func leadingID(start []byte) Raw {
	for _, payload := range []string{`,"result"`, `,"params"`, `, "result"`, `, "params"`} {
		if head, _, found := bytes.Cut(start, []byte(payload)); found {
			envelope, _ := Split(append(bytes.Clone(head), '}'))
			return envelope.Get("id")
		}
	}
	return nil
}

// TooLong returns the response to a request of which [ReadLines] gave only the start.
func TooLong(start []byte) *Message {
	return &Message{ID: leadingID(start), Error: Errorf(InvalidRequest, "the request is larger than %d MiB; send the data in parts", MaxRequest>>20)}
}

// maxBacklog is how much may wait for a peer that has stopped reading.
const maxBacklog = 2 * MaxResult

// A Stream writes messages one a line. Sending never waits for the peer, and
// messages that are sent together leave in one write.
type Stream struct {
	wake chan struct{}
	done chan struct{}

	mu     sync.Mutex
	queued []byte
	err    error
}

// NewStream returns a stream that writes to w until it is closed.
func NewStream(w io.Writer) *Stream {
	s := &Stream{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go s.write(w)
	return s
}

// Send queues a message.
func (s *Stream) Send(m *Message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	if len(s.queued) > maxBacklog {
		return errors.New("the peer has stopped reading")
	}
	s.queued = append(m.Append(s.queued), '\n')
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return nil
}

// Close refuses further messages, and returns a channel that is closed once
// those before them are written.
func (s *Stream) Close() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = io.ErrClosedPipe
		close(s.wake)
	}
	return s.done
}

func (s *Stream) write(w io.Writer) {
	defer close(s.done)
	var batch []byte
	for range s.wake {
		runtime.Gosched() // Let calls that are ready to send join this write.
		if cap(batch) > largestKept {
			batch = nil
		}
		s.mu.Lock()
		batch, s.queued = s.queued, batch[:0]
		s.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := w.Write(batch); err != nil {
			s.Close()
			return
		}
	}
}
