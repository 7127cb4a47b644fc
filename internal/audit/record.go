// Package audit keeps a tamper-evident record of every call.
//
// Each process appends to its own chain, in a journal, before it answers.
// Off the request path the journal is copied into blocks in the database, and
// the blocks of all processes are sealed into one sequence. A record holds a
// keyed digest of its body and not the body, so a body can be erased.
package audit

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolrail/tool"
)

// An Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	Started   Outcome = "started" // written before a call that may change something
	OK        Outcome = "ok"
	Failed    Outcome = "failed"
	Invalid   Outcome = "invalid"
	Denied    Outcome = "denied"
	Asked     Outcome = "approval_required"
	Cancelled Outcome = "cancelled"
	Unknown   Outcome = "unknown" // it was started, and then its process died
)

// Outcomes lists every outcome.
var Outcomes = []Outcome{Started, OK, Failed, Invalid, Denied, Asked, Cancelled, Unknown}

// A Record is one line of the audit.
type Record struct {
	Chain string    `json:"chain"`
	Seq   int64     `json:"seq"`
	Time  time.Time `json:"time"`
	Key
	// Call is shared by the two records of a started call, and Parent is the
	// call that made this one.
	Call   string `json:"call"`
	Parent string `json:"parent,omitempty"`

	Door       string    `json:"door,omitempty"`
	Department string    `json:"department,omitempty"`
	User       string    `json:"user,omitempty"`
	Workspace  string    `json:"workspace,omitempty"`
	Kind       tool.Kind `json:"kind,omitempty"`
	// Role is left out for an agent. Remote says that the caller came over HTTP.
	Role   tool.Role `json:"role,omitempty"`
	Remote bool      `json:"remote,omitzero"`
	// Tainted is set where a rule or a grant depended on the caller's taint, and it had one.
	Tainted bool `json:"tainted,omitzero"`
	// Decision is policy's answer, Rule the one that gave it, and Approval the
	// request made or spent.
	Decision string    `json:"decision,omitempty"`
	Rule     string    `json:"rule,omitempty"`
	Approval string    `json:"approval,omitempty"`
	Code     tool.Code `json:"code,omitempty"`
	Micros   int64     `json:"micros,omitzero"`

	Body
	Erased bool `json:"erased,omitzero"`
}

// Key is the part of a record that is indexed.
type Key struct {
	Org     string  `json:"org"`
	Agent   string  `json:"agent"`
	Tool    string  `json:"tool"`
	Outcome Outcome `json:"outcome"`
}

// Body is the part of a record that can be erased. It holds no secrets.
type Body struct {
	// Args is the arguments object; or, if they were long or not JSON, a
	// string that holds their start.
	Args    jsontext.Value `json:"args,omitzero"`
	Effects []tool.Effect  `json:"effects,omitempty"`
	Result  string         `json:"result,omitempty"`
	Error   string         `json:"error,omitempty"`
}

// A line ends with its body's digest and then its own, both of fixed length.
const (
	digestLen = 32
	bodyField = `,"body":"`
	macField  = `","mac":"`
	lineEnd   = `"}`
	tailLen   = digestLen + len(macField) + digestLen + len(lineEnd)
)

type digest [digestLen]byte

// A signer makes keyed digests. It is not safe for concurrent use.
type signer struct {
	mac hash.Hash
	sum []byte
}

func newSigner(key []byte) *signer { return &signer{mac: hmac.New(sha256.New, key)} }

func (s *signer) sign(context string, data []byte) (d digest) {
	s.mac.Reset()
	s.sum = append(append(s.sum[:0], context...), 0)
	s.mac.Write(s.sum)
	s.mac.Write(data)
	s.sum = s.mac.Sum(s.sum[:0])
	hex.Encode(d[:], s.sum[:digestLen/2])
	return d
}

// appendLine writes r up to its body's digest. It is spelled out because it
// runs twice in every call, and because keyOf depends on the order.
func (r *Record) appendLine(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"seq":`...), r.Seq, 10)
	b = append(r.Time.AppendFormat(append(b, `,"time":"`...), time.RFC3339Nano), '"')
	for i, f := range [...][2]string{
		{`,"org":`, r.Org}, {`,"agent":`, r.Agent}, {`,"tool":`, r.Tool}, {`,"outcome":`, string(r.Outcome)}, {`,"call":`, r.Call},
		{`,"parent":`, r.Parent}, {`,"door":`, r.Door}, {`,"department":`, r.Department}, {`,"user":`, r.User},
		{`,"workspace":`, r.Workspace}, {`,"kind":`, string(r.Kind)}, {`,"decision":`, r.Decision}, {`,"rule":`, r.Rule},
		{`,"approval":`, r.Approval}, {`,"code":`, string(r.Code)},
	} {
		if required := i < 5; required || f[1] != "" {
			b, _ = jsontext.AppendQuote(append(b, f[0]...), f[1]) // It mends invalid UTF-8.
		}
	}
	if r.Role != "" && r.Role != tool.Agent {
		b, _ = jsontext.AppendQuote(append(b, `,"role":`...), r.Role)
	}
	if r.Remote {
		b = append(b, `,"remote":true`...)
	}
	if r.Tainted {
		b = append(b, `,"tainted":true`...)
	}
	if r.Micros != 0 {
		b = strconv.AppendInt(append(b, `,"micros":`...), r.Micros, 10)
	}
	return append(b, bodyField...)
}

// appendTo writes the body on one line.
func (body *Body) appendTo(b []byte) []byte {
	if b = append(b, `{"args":`...); body.Args == nil {
		b = append(b, "null"...)
	}
	start := len(b)
	b = append(b, body.Args...)
	for i, c := range b[start:] {
		if c == '\n' || c == '\r' { // In JSON these are only ever white space.
			b[start+i] = ' '
		}
	}
	if len(body.Effects) > 0 {
		effects, _ := json.Marshal(body.Effects, jsontext.AllowInvalidUTF8(true))
		b = append(append(b, `,"effects":`...), effects...)
	}
	if body.Result != "" {
		b, _ = jsontext.AppendQuote(append(b, `,"result":`...), body.Result)
	}
	if body.Error != "" {
		b, _ = jsontext.AppendQuote(append(b, `,"error":`...), body.Error)
	}
	return append(b, '}')
}

// keyOf returns the members of a line that make up its [Key], undecoded.
func keyOf(line []byte) []byte {
	start, end := bytes.Index(line, []byte(`"org":`)), bytes.Index(line, []byte(`,"call":`))
	if start < 0 || end < start {
		return nil
	}
	return line[start:end]
}

// timeOf returns a line's time in Unix microseconds.
func timeOf(line []byte) int64 {
	_, rest, _ := bytes.Cut(line, []byte(`"time":"`))
	var t time.Time
	_ = t.UnmarshalText(rest[:max(bytes.IndexByte(rest, '"'), 0)])
	return t.UnixMicro()
}

// parse decodes a line and, unless it is empty, its body.
func parse(line, body []byte) (r Record, err error) {
	if err = json.Unmarshal(line, &r); err == nil && len(body) > 0 {
		// The arguments of a refused call are kept as they came.
		err = json.Unmarshal(body, &r.Body, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	}
	return r, err
}
