// Package gate is the one path that every call takes, from every door:
//
//	resolve, validate, preconditions, decide, approve, execute, shape, record
package gate

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"toolrail/internal/audit"
	"toolrail/internal/egress"
	"toolrail/internal/gate/approval"
	"toolrail/internal/gate/pages"
	"toolrail/internal/gate/policy"
	"toolrail/internal/gate/rate"
	"toolrail/internal/gate/taint"
	"toolrail/internal/registry"
	"toolrail/internal/registry/schema"
	"toolrail/internal/secret"
	"toolrail/internal/wih"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Gate governs calls. Set every field before the first.
type Gate struct {
	Registry *registry.Registry
	// Policy returns the policy in force.
	Policy    func() *policy.Policy
	WIH       *wih.Store
	Approvals *approval.Store
	Egress    *egress.Guard
	Secrets   *secret.Redactor
	Pages     *pages.Store
	Audit     *audit.Log
	Rates     *rate.Limiter
	Taints    *taint.Store
	Log       *slog.Logger
	// Route is nil outside a cluster.
	Route Router

	observers atomic.Pointer[[]Observer]
}

// A Request is a call as a door hands it over.
type Request struct {
	Caller tool.Caller
	Tool   string
	Args   []byte
	// Door says where the call came in: mcp, rest, sdk, hook, cli or go.
	Door string

	// Outside, if set, is the tool: one of the caller's own, which is not in the registry.
	Outside *registry.Ref
	// Operations lets the call reach operations. A door that a model talks to
	// leaves it false, whatever the caller's role.
	Operations bool
	// Grant, if set, must be the id of this call's approved request.
	Grant string
	// Timeout replaces the tool's own.
	Timeout time.Duration
	// Whole turns paging off.
	Whole bool

	// Confirm asks the person behind the caller, and returns nil if it could not.
	Confirm func(context.Context, *approval.Request) *approval.Answer
	// Wait is how long a repeat of a call waits for its request to be decided.
	Wait     time.Duration
	Progress func(tool.Progress)
	Origin   *wire.Origin
}

// Call runs one call. Its error is always a [*tool.Error]. An attached tool
// that reports a failure gives both its result and an error.
func (g *Gate) Call(ctx context.Context, req Request) (*tool.Result, error) {
	return g.newCall(req, nil).start(ctx)
}

func (c *call) start(ctx context.Context) (*tool.Result, error) {
	c.mobile = true
	return c.run(ctx)
}

func (c *call) run(ctx context.Context) (*tool.Result, error) {
	c.ctx = ctx
	result, err := c.attempt(ctx)
	if c.answer != nil {
		return c.answer.Result, c.answer.Err
	}
	result, failure := c.shape(ctx, result, err)
	result, err = c.record(result, failure)
	c.observe(ctx, err)
	return result, err
}

func (c *call) attempt(ctx context.Context) (*tool.Result, error) {
	if err := c.judge(ctx); err != nil || c.answer != nil {
		return nil, c.askAbout(ctx, err)
	}
	if err := c.limit(); err != nil {
		return nil, err
	}
	if err := c.approve(ctx); err != nil {
		return nil, err
	}
	result, err := c.execute(ctx)
	if err := c.spreadTaint(ctx); err != nil {
		return nil, err
	}
	return result, c.askAbout(ctx, err)
}

// judge takes the steps that change nothing, unless the call belongs to another replica.
func (c *call) judge(ctx context.Context) error {
	if err := c.resolve(ctx); err != nil {
		return err
	}
	if err := c.handOff(ctx); err != nil || c.answer != nil {
		return err
	}
	if err := c.validate(); err != nil {
		return err
	}
	if err := c.preconditions(ctx); err != nil {
		return err
	}
	return c.decide()
}

// A call is one request on its way along the path. It is also the tool's Env.
type call struct {
	*Gate
	Secrets *secret.Redactor // As the caller's organization sees them.

	req    Request
	ctx    context.Context // For the Env methods that take none.
	id     string
	parent *call
	depth  int
	began  time.Time
	mobile bool    // Set for a call that may be handed to another replica.
	answer *Answer // Set once one has run it.

	tool       *registry.Ref
	args       schema.Args
	unit       *wih.Unit // nil in the standing WIH.
	plan       tool.Plan
	policy     *policy.Policy
	judged     policy.Call
	verdict    policy.Verdict
	asks       []approval.Ask
	clock      clock
	started    bool
	tainted    atomic.Bool // Set once something has found the caller tainted.
	previewing atomic.Bool // Set while a preview is made, which only the approver will see.
	trial      *Trial      // Set for a call that is only explained.

	mu       sync.Mutex // Guards what follows, which a running tool reaches through Check.
	approved *approval.Request
	sought   bool
}

func (g *Gate) newCall(req Request, parent *call) *call {
	c := &call{Gate: g, Secrets: g.Secrets.For(req.Caller.Org), req: req, id: newCallID(), parent: parent, began: time.Now(), policy: g.Policy()}
	if parent != nil {
		c.depth = parent.depth + 1
	}
	return c
}
