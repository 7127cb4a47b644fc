package gate

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"toolrail/internal/audit"
	"toolrail/internal/registry"
	"toolrail/tool"
)

const (
	defaultTimeout = 30 * time.Second
	// MaxTimeout bounds any call, however often its clock is started afresh.
	MaxTimeout = 2 * time.Hour
	// grace is how long a tool has to wind up once its call is over.
	grace = time.Second
)

var errTimeout = errors.New("the call's time is up")

func (c *call) execute(ctx context.Context) (*tool.Result, error) {
	if c.judged.Kind != tool.Read || c.approved != nil {
		if err := c.Audit.Append(c.entry(audit.Started)); err != nil {
			return nil, unrecorded("the call was not run", err)
		}
		c.started = true
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.clock.start(min(cmp.Or(c.req.Timeout, c.plan.Timeout, c.tool.Timeout, defaultTimeout), MaxTimeout), func() { cancel(errTimeout) })
	defer c.clock.timer.Stop()

	result, err := c.invoke(ctx)
	switch {
	case err == nil || ctx.Err() == nil:
		return result, err
	case errors.Is(context.Cause(ctx), errTimeout):
		return nil, tool.Errorf(tool.CodeTimeout, "%s did not finish within %v", c.tool.Name, c.clock.limit).
			WithHint("Part of it may have happened. Check before you repeat it.")
	}
	return nil, tool.Errorf(tool.CodeCancelled, "the call was cancelled")
}

// invoke runs the tool, and does not wait long for one that ignores its context.
func (c *call) invoke(ctx context.Context) (result *tool.Result, err error) {
	if c.tool.Source.Tier == registry.Attached { // Only our own relay runs, which heeds it.
		defer c.survive(&err)
		return c.tool.Run(ctx, c, c.args.Raw)
	}
	var outcome struct {
		result *tool.Result
		err    error
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer c.survive(&outcome.err)
		outcome.result, outcome.err = c.tool.Run(ctx, c, c.args.Raw)
	}()
	select {
	case <-done:
		return outcome.result, outcome.err
	case <-ctx.Done():
	}
	select {
	case <-done:
		return outcome.result, outcome.err
	case <-time.After(grace):
		return nil, ctx.Err()
	}
}

// survive, deferred, makes a failed call of a tool's panic.
func (c *call) survive(err *error) {
	if p := recover(); p != nil {
		c.Log.Error("a tool panicked", "tool", c.tool.ID, "panic", p, "stack", string(debug.Stack()))
		*err = tool.Errorf(tool.CodeInternal, "%s crashed: %v", c.tool.Name, p).WithHint("This is a fault in the tool. Toolrail's log has the details.")
	}
}

// A clock ends a call that has gone on too long since it was last held.
type clock struct {
	mu    sync.Mutex
	limit time.Duration
	timer *time.Timer
	holds int
}

func (k *clock) start(limit time.Duration, expire func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.limit, k.timer = limit, time.AfterFunc(limit, expire)
}

// Hold implements [wire.Relay].
func (c *call) Hold() (resume func()) {
	set := func(change int) {
		k := &c.clock
		k.mu.Lock()
		defer k.mu.Unlock()
		left := MaxTimeout - time.Since(c.began)
		if k.holds += change; k.holds == 0 {
			left = min(left, k.limit)
		}
		if k.timer != nil && k.timer.Stop() {
			k.timer.Reset(left)
		}
	}
	set(+1)
	return func() { set(-1) }
}
