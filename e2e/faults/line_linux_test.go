package faults

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"toolrail/internal/testkit"
)

// A line stands between Toolrail and the test's database, as a network would.
type line struct {
	url string
	// left counts down the packets, either way. The one that takes it to zero is lost with its connection.
	left atomic.Int64
	// ailing makes the line fall silent within the next transaction.
	ailing atomic.Bool
	// silence is held while nothing gets through and nobody is told. The connections that met it are then reset.
	silence sync.RWMutex
}

func newLine(t *testing.T, database string) *line {
	u, err := url.Parse(database)
	testkit.Check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	target := u.Host
	u.Host = listener.Addr().String()
	l := &line{url: u.String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", target); err != nil {
				near.Close()
			} else {
				hangUp := sync.OnceFunc(func() { near.Close(); far.Close() })
				go l.carry(near, far, hangUp)
				go l.carry(far, near, hangUp)
			}
		}
	}()
	return l
}

func (l *line) carry(from, to net.Conn, hangUp func()) {
	defer hangUp()
	for packet := make([]byte, 64<<10); ; {
		n, err := from.Read(packet)
		if err != nil || l.left.Add(-1) == 0 {
			return
		}
		if bytes.Contains(packet[:n], []byte("begin isolation")) && l.ailing.CompareAndSwap(true, false) {
			l.silence.Lock()
		}
		passes := l.silence.TryRLock()
		if !passes {
			l.silence.RLock()
		}
		if l.silence.RUnlock(); !passes {
			return
		}
		_, _ = to.Write(packet[:n]) // The other way's read fails too.
	}
}
