package guest

import (
	"bytes"
	"io"
	"sync"
	"testing"

	"toolrail/internal/testkit/fuzzkit"
)

// Whatever a guest sends, the host takes little memory, and each stream ends with the link.
func FuzzHostLink(f *testing.F) {
	var sent bytes.Buffer
	guest := NewLink(&sent, false)
	s, _ := guest.Open(Request{})
	_ = s.Send(Data, []byte("some"))
	for _, kind := range []Kind{Data, Stderr, credit, EOF, Answer, shut, shut} {
		_ = guest.write(kind, 3, []byte("{}"))
	}
	f.Add(sent.Bytes())
	f.Add([]byte("\x03\x00\x00\x00\x03\xff\xff\xff\xff"))
	f.Add(bytes.Repeat([]byte("\x03\x00\x00\x00\x03\x00\x00\x00\x00"), 40))
	f.Fuzz(func(t *testing.T, frames []byte) {
		fuzzkit.Within(t, 1<<20+1000*len(frames), func() {
			host := NewLink(io.Discard, true)
			asked, _ := host.Open(Request{})
			var readers sync.WaitGroup
			readers.Go(func() { _, _ = asked.Await(io.Discard, io.Discard) })
			err := host.Serve(bytes.NewReader(frames), func(s *Stream, _ Request) { _, _ = io.Copy(io.Discard, s); s.Close() })
			readers.Wait()
			if _, closed := host.Open(Request{}); err == nil || closed == nil {
				t.Fatalf("the link ended with %v, and then a stream with %v", err, closed)
			}
		})
	})
}
