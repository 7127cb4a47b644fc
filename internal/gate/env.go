package gate

import (
	"context"
	"net/http"
	"slices"

	"toolrail/internal/gate/approval"
	"toolrail/internal/gate/policy"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// maxDepth bounds tools that call tools.
const maxDepth = 8

var (
	_ tool.Env   = (*call)(nil)
	_ wire.Relay = (*call)(nil)
)

func (c *call) Caller() tool.Caller { return c.req.Caller }

func (c *call) Files() tool.Files { return workspace.New(c.req.Caller.Workspace, c.check) }

func (c *call) HTTP() *http.Client { return c.Egress.Client(c.check) }

func (c *call) Origin() *wire.Origin { return c.req.Origin }

func (c *call) Progress(p tool.Progress) {
	if c.req.Progress != nil {
		p.Message = c.Secrets.Text(p.Message)
		c.req.Progress(p)
	}
}

func (c *call) Call(ctx context.Context, name string, args any) (*tool.Result, error) {
	if c.depth >= maxDepth {
		return nil, tool.Errorf(tool.CodeTooLarge, "calls are nested more than %d deep", maxDepth)
	}
	encoded, err := tool.NewResult(args)
	if err != nil {
		return nil, err
	}
	req := c.req
	req.Tool, req.Args, req.Whole = name, encoded.Value, true
	req.Operations, req.Timeout, req.Outside = false, 0, nil
	return c.newCall(req, c).start(ctx)
}

func (c *call) Check(e tool.Effect) error {
	effects, err := c.spellOut([]tool.Effect{e})
	for _, e := range effects {
		if err := c.check(e); err != nil {
			return err
		}
	}
	return err
}

// check judges an effect that is already in the form that policy takes.
func (c *call) check(e tool.Effect) error {
	if c.tool.Role != "" {
		if v, protected := c.policy.Protection().Judge(c.req.Caller.Workspace, e); protected {
			return c.denial(e, v)
		}
		return nil
	}
	if err := c.unit.Permits(e); err != nil {
		return err
	}
	judged := &c.judged
	if judged.Taint == nil { // The tool is still making its plan.
		judged = new(c.judged)
		judged.Taint = c
	}
	verdicts := c.policy.Verdicts(make([]policy.Verdict, 0, 8), judged, e)
	if i := slices.IndexFunc(verdicts, func(v policy.Verdict) bool { return v.Action == policy.Deny }); i >= 0 {
		return c.denial(e, verdicts[i])
	}
	if e.Kind == tool.Read && e.Path != "" && c.previewing.Load() {
		return nil
	}
	for i, v := range verdicts {
		if v.Action == policy.Ask && !c.settled(e, v) || i == 0 && e.Safety == tool.Critical {
			if err := c.answered(c.askFor(e, v)); err != nil {
				return err
			}
		}
	}
	return nil
}

// settled reports whether an ask is about the call itself, and was answered before it started.
func (c *call) settled(e tool.Effect, v policy.Verdict) bool {
	if e.Safety.Max(tool.Caution) != tool.Caution {
		return false
	}
	if v.Rule == "safety" {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.policy.AboutCall(v.Rule) && slices.ContainsFunc(c.asks, func(a approval.Ask) bool {
		// A grant for one file or host says nothing of the next.
		return a.Rule == v.Rule && (a.Whole() || c.approved != nil && c.approved.Covers(a))
	})
}

// answered returns nil if a person has approved an ask that came up mid-call.
func (c *call) answered(ask approval.Ask) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	open, err := c.unanswered(c.ctx, []approval.Ask{ask})
	if len(open) > 0 && c.approved == nil && !c.sought {
		c.sought = true
		if c.approved, err = c.Approvals.Spend(c.ctx, c.digest()); err == nil {
			open, err = c.unanswered(c.ctx, open)
		}
	}
	if len(open) == 0 || err != nil {
		return err
	}
	return tool.Errorf(tool.CodeApprovalRequired, "approval is required for: %w", unmet{ask})
}
