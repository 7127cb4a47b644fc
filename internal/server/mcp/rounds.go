package mcp

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"toolrail/internal/gate"
	"toolrail/internal/registry"
	"toolrail/internal/wire"
)

const (
	// answerWithin is how long a call waits for a person's input.
	answerWithin = 15 * time.Minute
	// maxParked bounds one agent's calls that wait for input.
	maxParked = 256
)

// A dialogue is a call by a stateless client that may need its input. Such a
// client is asked in a result, and answers by making the request again. The
// call waits here meanwhile, so it is judged, approved and recorded once.
type dialogue struct {
	owner, subject string
	// current is the request that the client is waiting on, if any.
	current   atomic.Pointer[exchange]
	questions chan *question
	done      chan struct{}
	cancel    context.CancelFunc
	result    wire.Raw
	err       *wire.Error

	open   *question
	expiry *time.Timer
}

type question struct {
	requests wire.Object
	answers  wire.Object
	answered chan struct{}
}

// Notify implements [wire.Peer].
func (d *dialogue) Notify(method string, params wire.Object) {
	if x := d.current.Load(); x != nil {
		x.Notify(method, params)
	}
}

// Ask implements [wire.Peer].
func (d *dialogue) Ask(ctx context.Context, requests wire.Object) (wire.Object, error) {
	q := &question{requests: requests, answered: make(chan struct{})}
	select {
	case d.questions <- q:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case <-q.answered:
		return q.answers, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// inRounds starts a call or takes it up again, and returns at its end or its next question.
func (x *exchange) inRounds(ctx context.Context, req gate.Request, run func(context.Context) (wire.Raw, *wire.Error)) (wire.Raw, *wire.Error) {
	owner, subject := x.caller.Org+"/"+x.caller.Agent, req.Tool+" "+registry.Digest(req.Args)
	var d *dialogue
	if x.params.Get("requestState") == nil {
		d = &dialogue{owner: owner, subject: subject, questions: make(chan *question), done: make(chan struct{})}
		d.current.Store(x)
		req.Origin.Peer = d
		d.start(ctx, run)
	} else if d = x.parked.take(x.params.Text("requestState"), owner, subject); d == nil {
		return nil, wire.Errorf(wire.InvalidParams, "that requestState is not this request's, or has expired; make the request again without it")
	} else if d.current.Store(x); !d.open.answer(x.params.Object("inputResponses")) {
		return x.parked.park(d)
	}
	select {
	case d.open = <-d.questions:
		return x.parked.park(d)
	case <-ctx.Done():
		d.cancel()
		<-d.done
	case <-d.done:
	}
	return d.result, d.err
}

func (d *dialogue) start(ctx context.Context, run func(context.Context) (wire.Raw, *wire.Error)) {
	ctx, d.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(d.done)
		defer d.cancel()
		d.result, d.err = run(ctx)
	}()
}

// answer takes the responses that were asked for, and reports whether all have now come.
func (q *question) answer(responses wire.Object) bool {
	q.requests = slices.DeleteFunc(slices.Clone(q.requests), func(r wire.Member) bool {
		given := responses.Get(r.Name).Kind() == '{'
		if given {
			q.answers = q.answers.With(r.Name, responses.Get(r.Name))
		}
		return given
	})
	if len(q.requests) == 0 {
		close(q.answered)
	}
	return len(q.requests) == 0
}

// parking holds dialogues by their requestState, which is random and works once.
type parking struct {
	newID func() string

	mu      sync.Mutex
	byState map[string]*dialogue
	byOwner map[string]int
}

func (p *parking) park(d *dialogue) (wire.Raw, *wire.Error) {
	d.current.Store(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byOwner[d.owner] >= maxParked {
		d.cancel()
		return nil, wire.Errorf(wire.InternalError, "%d calls are waiting for this client's input already; answer some first", maxParked)
	}
	if p.byState == nil {
		p.byState, p.byOwner = map[string]*dialogue{}, map[string]int{}
	}
	state := p.newID()
	p.byState[state] = d
	p.byOwner[d.owner]++
	d.expiry = time.AfterFunc(answerWithin, func() {
		if p.take(state, d.owner, d.subject) != nil {
			d.cancel()
		}
	})
	return wire.Object{
		{Name: "resultType", Value: wire.Quote("input_required")},
		{Name: "inputRequests", Value: d.open.requests.Raw()},
		{Name: "requestState", Value: wire.Quote(state)},
	}.Raw(), nil
}

func (p *parking) take(state, owner, subject string) *dialogue {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := p.byState[state]
	if d == nil || d.owner != owner || d.subject != subject {
		return nil
	}
	d.expiry.Stop()
	delete(p.byState, state)
	if p.byOwner[owner]--; p.byOwner[owner] == 0 {
		delete(p.byOwner, owner)
	}
	return d
}

func (p *parking) abandonAll() {
	p.mu.Lock()
	parked := p.byState
	p.byState, p.byOwner = nil, nil
	p.mu.Unlock()
	for _, d := range parked {
		d.expiry.Stop()
		d.cancel()
		<-d.done
	}
}
