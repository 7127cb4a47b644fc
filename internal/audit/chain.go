package audit

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"toolrail/internal/text"
)

// A chain is this process's records, each bound to the one before. An entry is
// one line of a journal: a record, a tab, and its body.
type chain struct {
	id string

	mu     sync.Mutex // Guards the journal's writing too.
	now    func() time.Time
	signer *signer
	seq    int64
	last   digest
	latest time.Time
	entry  []byte
	body   []byte
	closed bool
}

func newChain(key []byte) *chain {
	c := &chain{id: text.ID(12), now: time.Now, signer: newSigner(key)}
	copy(c.last[:], firstMAC(c.id))
	return c
}

// firstMAC stands before a chain's first record.
func firstMAC(chain string) string { return fmt.Sprintf("%-*s", digestLen, chain) }

// extend gives a record its place and time, and keeps them if its entry is written. The caller holds the lock.
func (c *chain) extend(r *Record, write func(entry []byte) error) error {
	if c.closed {
		return os.ErrClosed
	}
	r.Chain, r.Seq, r.Time = c.id, c.seq+1, c.now().UTC().Truncate(time.Microsecond)
	if !r.Time.After(c.latest) { // A block's first and last times must bound the rest, even if the clock is set back.
		r.Time = c.latest.Add(time.Microsecond)
	}
	c.body = r.appendTo(c.body[:0])
	bodyDigest := c.signer.sign(string(c.last[:]), c.body)
	line := append(r.appendLine(c.entry[:0]), bodyDigest[:]...)
	mac := c.signer.sign(string(c.last[:]), line)
	line = append(append(append(line, macField...), mac[:]...), lineEnd+"\t"...)
	c.entry = append(append(line, c.body...), '\n')
	if err := write(c.entry); err != nil {
		return err
	}
	c.seq, c.last, c.latest = r.Seq, mac, r.Time
	return nil
}

// stillOpen returns the entries of the calls that some journals start and do not end.
func stillOpen(journals ...[]byte) []byte {
	open := map[string][]byte{}
	for _, journal := range journals {
		for entry := range bytes.Lines(journal) {
			key, rest, _ := bytes.Cut(entry, []byte(`,"call":`))
			call, _, _ := bytes.Cut(rest, []byte(`,"`))
			if !bytes.HasSuffix(entry, []byte("\n")) { // Torn.
				break
			} else if bytes.HasSuffix(key, []byte(`"outcome":"`+Started+`"`)) {
				open[string(call)] = entry
			} else {
				delete(open, string(call))
			}
		}
	}
	return bytes.Join(slices.SortedFunc(maps.Values(open), bytes.Compare), nil)
}

// endAsUnknown records the end of each call that a dead chain left open.
func (l *Log) endAsUnknown(open []byte) error {
	for entry := range bytes.Lines(open) {
		line, body, _ := bytes.Cut(entry, []byte("\t"))
		r, err := parse(line, body)
		if err != nil { // Verify reports it.
			continue
		}
		r.Outcome, r.Error = Unknown, "Toolrail stopped while this call, started at "+r.Time.Format(time.RFC3339)+", was running"
		if err := l.journal.append(&r); err != nil {
			return err
		}
	}
	return nil
}
