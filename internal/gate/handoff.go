package gate

import (
	"context"
	"time"

	"toolrail/internal/registry"
	"toolrail/tool"
)

// A Handoff is a call on its way to the replica that holds what its tool needs. That one takes it along the whole path.
type Handoff struct {
	Caller            tool.Caller
	Tool, Door, Grant string
	Args              []byte
	Operations, Whole bool
	Timeout, Wait     time.Duration
	// Parent is the call that made this one, at Depth.
	Parent string
	Depth  int
}

// An Answer is what [Gate.Call] returned on another replica.
type Answer struct {
	Result *tool.Result
	Err    error
}

// A Router hands a call to another replica, or returns no answer for one that is to run here.
type Router func(ctx context.Context, ref *registry.Ref, h Handoff, progress func(tool.Progress)) (*Answer, error)

func (c *call) handOff(ctx context.Context) (err error) {
	if c.Route == nil || !c.mobile || c.req.Outside != nil {
		return nil
	}
	r := c.req
	h := Handoff{r.Caller, r.Tool, r.Door, r.Grant, r.Args, r.Operations, r.Whole, r.Timeout, r.Wait, "", 0}
	if c.parent != nil {
		h.Parent, h.Depth = c.parent.id, c.parent.depth
	}
	if c.answer, err = c.Route(ctx, c.tool, h, r.Progress); err != nil && ctx.Err() != nil {
		return tool.Errorf(tool.CodeCancelled, "the call was cancelled")
	}
	return err
}

// Take is [Gate.Call] for a call that was handed to this replica.
func (g *Gate) Take(ctx context.Context, h Handoff, progress func(tool.Progress)) (*tool.Result, error) {
	var parent *call
	if h.Parent != "" {
		parent = &call{id: h.Parent, depth: h.Depth}
	}
	return g.newCall(Request{
		Caller: h.Caller, Tool: h.Tool, Door: h.Door, Grant: h.Grant, Args: h.Args, Operations: h.Operations, Whole: h.Whole,
		Timeout: h.Timeout, Wait: h.Wait, Progress: progress,
	}, parent).run(ctx)
}
