package audit

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

// Any record reads back from its journal and verifies, and no byte of it can change unseen.
func FuzzJournal(f *testing.F) {
	f.Add("agent", `a","call":"b`, "{\"a\":\t1,\r\n\"a\":\"\xff\"}", "line\none\t\x00", uint16(7), byte(1))
	f.Add(`,"call":`, `"time":"`, `null`, "", uint16(300), byte('\n'))
	f.Fuzz(func(t *testing.T, agent, name, args, result string, at uint16, flip byte) {
		if !jsontext.Value(args).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			return
		}
		c := newChain(make([]byte, 32))
		var journal []byte
		for _, outcome := range []Outcome{Started, OK} {
			r := &Record{Key: Key{"org", agent, name, outcome}, Call: "c", User: result, Body: Body{Args: []byte(args), Result: result}}
			check(t, c.extend(r, func(entry []byte) error { journal = append(journal, entry...); return nil }))
		}
		first := journal[:bytes.IndexByte(journal, '\n')+1]
		if torn := len(first) + int(at)%(len(journal)-len(first)); len(stillOpen(journal)) > 0 || !bytes.Equal(stillOpen(journal[:torn]), first) {
			t.Fatalf("whether the call is open is misread in %s", journal[:torn])
		}

		b := block{id: 1, chain: c.id, prior: firstMAC(c.id)}
		b.fill(journal)
		b.seal = b.sealAfter(c.signer, "")
		check(t, b.verify(c.signer, new(Report)))
		for line, body := range b.lines {
			r, err := parse(line, body)
			if err != nil || r.Agent != string([]rune(agent)) || r.Result != string([]rune(result)) || r.Key != decodeKey(string(keyOf(line))) || r.Time.UnixMicro() != timeOf(line) {
				t.Fatalf("%s reads as %+v: %v", line, r, err)
			}
		}

		records, bodies := bytes.Clone(b.records), bytes.Clone(b.bodies)
		journal[int(at)%len(journal)] ^= flip
		b.fill(journal)
		b.keys()
		var report Report
		if changed := !bytes.Equal(records, b.records) || !bytes.Equal(bodies, b.bodies); changed && b.verify(c.signer, &report) == nil && report.Erased == 0 {
			t.Fatalf("it still verifies as %s", journal)
		}
	})
}
