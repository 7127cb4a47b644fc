// Package wire is JSON-RPC and MCP framing, for both directions. A gateway is
// a relay, so payloads stay as the bytes that were sent.
package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Version is Toolrail's version. A release's tag must agree with it.
var Version = "0.1.0-dev"

// The protocol's two generations. The modern one is stateless; the others
// begin with a handshake.
const (
	Modern    = "2026-07-28"
	Handshake = "2025-11-25"
)

// Versions lists every protocol version spoken, newest first.
var Versions = []string{Modern, Handshake, "2025-06-18", "2025-03-26", "2024-11-05"}

// IsHandshake reports whether a version is a known one with a handshake.
func IsHandshake(version string) bool { return slices.Contains(Versions[1:], version) }

// The keys of _meta that the modern protocol reserves.
const (
	MetaPrefix       = "io.modelcontextprotocol/"
	MetaVersion      = MetaPrefix + "protocolVersion"
	MetaCapabilities = MetaPrefix + "clientCapabilities"
	MetaClient       = MetaPrefix + "clientInfo"
	MetaServer       = MetaPrefix + "serverInfo"
	MetaLogLevel     = MetaPrefix + "logLevel"
	MetaSubscription = MetaPrefix + "subscriptionId"
)

// Self returns how Toolrail names itself to a peer.
func Self() Raw { return Raw(`{"name":"toolrail","version":"` + Version + `"}`) }

// Limits on one message.
const (
	MaxRequest = 17 << 20 // The largest arguments, and room for their envelope.
	MaxResult  = 64 << 20
)

// JSON-RPC and MCP error codes.
const (
	ParseError         = -32700
	InvalidRequest     = -32600
	MethodNotFound     = -32601
	InvalidParams      = -32602
	InternalError      = -32603
	ResourceNotFound   = -32002 // Before the modern protocol, which uses InvalidParams.
	HeaderMismatch     = -32020
	MissingCapability  = -32021
	UnsupportedVersion = -32022
)

// An Error is a JSON-RPC error.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    Raw    `json:"data,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an [Error].
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// A Message is a request (ID and Method), a notification (Method alone) or a
// response (Result or Error).
type Message struct {
	ID     Raw
	Method string
	Params Raw
	Result Raw
	Error  *Error
}

// IsRequest reports whether m expects a response.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Parse reads one message, which shares data's memory. With an error it still
// returns the ID, if that could be read.
func Parse(data []byte) (*Message, *Error) {
	o, err := Split(data)
	m := &Message{ID: o.Get("id"), Method: o.Text("method"), Params: o.Get("params"), Result: o.Get("result")}
	if kind := m.ID.Kind(); kind != '"' && kind != '0' {
		m.ID = nil
	}
	failure := o.Get("error")
	switch {
	case errors.Is(err, ErrNotObject):
		return m, Errorf(InvalidRequest, "a message must be one JSON object; batches are not supported")
	case err != nil:
		return m, Errorf(ParseError, "the message is not valid JSON: %s", Explain(err))
	case o.Text("jsonrpc") != "2.0":
		return m, Errorf(InvalidRequest, `"jsonrpc" must be "2.0"`)
	case m.Method != "" && m.ID == nil && o.Get("id") != nil:
		return m, Errorf(InvalidRequest, `"id" must be a string or a number`)
	case m.Method != "":
	case failure.Kind() == '{':
		if m.Error = new(Error); Decode(failure, m.Error) != nil {
			m.Error = &Error{Code: InternalError, Message: string(failure)}
		}
	case m.Result == nil:
		return m, Errorf(InvalidRequest, `a message needs a "method" that is a string, a "result" or an "error"`)
	}
	return m, nil
}

// Explain words an error from [Split] for whoever wrote the JSON.
func Explain(err error) string {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v, at byte %d", bad.Err, bad.ByteOffset)
	}
	return err.Error()
}

// Append writes m on one line, without a line end.
func (m *Message) Append(b []byte) []byte {
	start := len(b)
	b = append(slices.Grow(b, len(m.Params)+len(m.Result)+96), `{"jsonrpc":"2.0"`...)
	if m.ID != nil {
		b = append(append(b, `,"id":`...), m.ID...)
	} else if m.Method == "" {
		b = append(b, `,"id":null`...)
	}
	switch {
	case m.Method != "":
		b, _ = jsontext.AppendQuote(append(b, `,"method":`...), m.Method)
		if m.Params != nil {
			b = append(append(b, `,"params":`...), m.Params...)
		}
	case m.Error != nil:
		b = append(append(b, `,"error":`...), Encode(m.Error)...)
	default:
		b = append(append(b, `,"result":`...), m.Result...)
	}
	blank(b[start:], '\n')
	blank(b[start:], '\r')
	return append(b, '}')
}

// blank turns a line break into a space. In JSON it can only have been one.
func blank(b []byte, c byte) {
	for i := bytes.IndexByte(b, c); i >= 0; i = bytes.IndexByte(b, c) {
		b[i], b = ' ', b[i:]
	}
}

// NumberID returns a request id of Toolrail's own making.
func NumberID(n uint64) Raw { return strconv.AppendUint(nil, n, 10) }

// ParseID reads back a [NumberID], also from a peer that quoted it. It returns 0 for any other.
func ParseID(id Raw) uint64 {
	n, _ := strconv.ParseUint(string(bytes.Trim(id, `"`)), 10, 64)
	return n
}
