package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// negotiation is which generations a connection speaks. Over HTTP it can be
// both, and each caller is then relayed in its own. A stdio process speaks the
// one that it was first spoken to in.
type negotiation struct {
	// Capabilities are the server's.
	Capabilities Object

	modern   bool
	version  atomic.Pointer[string] // Set once there has been a handshake.
	renewing sync.Mutex
	logging  atomic.Bool
}

// Connect opens a connection and agrees on the protocol. Unless modern is set
// it tries the handshake first, since some older servers die of anything else.
func Connect(ctx context.Context, t Transport, modern bool, events Events) (*Client, error) {
	c := &Client{transport: t, events: events, pending: map[uint64]*exchange{}}
	c.ctx, c.end = context.WithCancelCause(context.WithoutCancel(ctx))
	err := t.open(ctx, c)
	if err == nil {
		err = c.negotiate(ctx, modern)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) negotiate(ctx context.Context, modern bool) error {
	if modern {
		result, _ := c.once(ctx, &Request{Method: "server/discover"}, nil, true)
		if c.discovered(result.Object) {
			return nil
		}
	}
	about, err := c.greet(ctx)
	c.Capabilities = about.Object("capabilities")
	if _, overHTTP := c.transport.(*HTTP); (overHTTP || err != nil) && c.discovered(c.probe(ctx, "server/discover")) {
		return nil
	}
	return err
}

// discovered reports whether a server speaks the modern protocol. One that keeps sessions may answer, and list only older ones.
func (c *Client) discovered(about Object) bool {
	var versions []string
	_ = Decode(about.Get("supportedVersions"), &versions) // Anything but a list names none.
	if c.modern = slices.Contains(versions, Modern); c.modern {
		c.Capabilities = about.Object("capabilities")
	}
	return c.modern
}

// CouldBeModern reports whether a stdio server that made the handshake would
// speak the modern protocol if it were started for that. It does not ask by
// server/discover, which some take as leaving the handshake's generation.
func (c *Client) CouldBeModern(ctx context.Context) bool {
	_, overStdio := c.transport.(*Pipe)
	return overStdio && !c.modern && c.probe(ctx, "tools/list").Get("resultType") != nil
}

// probe returns the result of a modern request, and nil if there is none soon.
func (c *Client) probe(ctx context.Context, method string) Object {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	result, _ := c.once(ctx, &Request{Method: method}, nil, true)
	return result.Object
}

// Roots are left out: a file server would swap the folders that its operator
// gave it for the client's, and many clients share it.
const handshakeCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{}}`

func (c *Client) greet(ctx context.Context) (Object, error) {
	result, err := c.once(ctx, &Request{Method: "initialize"},
		Object{{"protocolVersion", Quote(Handshake)}, {"capabilities", Raw(handshakeCapabilities)}, {"clientInfo", Self()}}, false)
	if err != nil {
		return nil, err
	}
	version := result.Text("protocolVersion")
	if !IsHandshake(version) {
		return nil, fmt.Errorf("it speaks protocol version %q, and Toolrail speaks %v", version, Versions)
	}
	c.version.Store(&version)
	c.logging.Store(false)
	return result.Object, c.transport.send(ctx, &Message{Method: "notifications/initialized"}, nil)
}

// speaksModern picks the generation for a request: its client's, if the server has that.
func (c *Client) speaksModern(o *Origin) bool {
	return c.modern && (o == nil || o.Modern || c.version.Load() == nil)
}

// renew starts a session in place of one that the server has forgotten.
func (c *Client) renew(ctx context.Context, expired string) error {
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if c.transport.(*HTTP).sessionID() != expired {
		return nil // Another call has done it.
	}
	_, err := c.greet(ctx)
	if err == nil {
		c.events.Notice(Renewed, nil)
	}
	return err
}

// Renewed is given to [Events.Notice] when a new session has replaced one
// that expired. Its lists may differ, and its subscriptions are gone.
const Renewed = "toolrail/renewed"

// wantLogs turns on all of a server's messages. Each caller's level is applied here.
func (c *Client) wantLogs(ctx context.Context) {
	if c.Capabilities.Get("logging") != nil && !c.logging.Swap(true) {
		_, _ = c.once(ctx, &Request{Method: "logging/setLevel"}, Object{{"level", Quote("debug")}}, false)
	}
}

// Watch asks for notice of changes to the server's lists and, if uri is not
// empty, only of those to that resource, until ctx or the connection ends.
func (c *Client) Watch(ctx context.Context, uri string) error {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(c.ctx, cancel)
	if c.modern {
		filter := Raw(`{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true}`)
		if uri != "" {
			filter = Object{{"resourceSubscriptions", Array([]Raw{Quote(uri)})}}.Raw()
		}
		go c.listen(ctx, filter)
		return nil
	}
	if uri == "" { // After a handshake these come unasked.
		return nil
	}
	params := Object{{"uri", Quote(uri)}}
	brief, stop := context.WithTimeout(ctx, 10*time.Second)
	defer stop()
	_, err := c.Do(brief, &Request{Method: "resources/subscribe", Params: params})
	if err == nil {
		context.AfterFunc(ctx, func() {
			ctx, stop := context.WithTimeout(c.ctx, 10*time.Second)
			defer stop()
			_, _ = c.Do(ctx, &Request{Method: "resources/unsubscribe", Params: params})
		})
	}
	return err
}

func (c *Client) listen(ctx context.Context, filter Raw) {
	for wait := time.Second; ; wait = min(2*wait, time.Minute) {
		_, err := c.once(ctx, &Request{Method: "subscriptions/listen"}, Object{{"notifications", filter}}, true)
		if _, refused := errors.AsType[*Error](err); refused || !pause(ctx, wait) {
			return
		}
	}
}
