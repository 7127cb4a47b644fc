package gate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"toolrail/internal/gate/approval"
	"toolrail/internal/gate/policy"
	"toolrail/internal/gate/rate"
	"toolrail/internal/registry"
	"toolrail/tool"
)

func (c *call) preconditions(ctx context.Context) (err error) {
	if c.tool.Role == "" || c.req.Caller.Remote { // A paused person keeps none of a role's rights.
		if err := c.WIH.Running(ctx, c.req.Caller); err != nil {
			return err
		}
	}
	if c.tool.Source.Tier != registry.Core { // Those only pass calls on, or are operations.
		if c.req.Caller, c.unit, err = c.WIH.Enter(ctx, c.req.Caller, c.tool.Names, c.tool.Native(), c.tool.Preconditions); err != nil {
			return err
		}
	}
	if err := c.makePlan(ctx); err != nil {
		return err
	}
	about, _ := c.args.Value["wih_id"].(string)
	return c.WIH.Check(ctx, c.req.Caller, c.unit, about, c.tool.Preconditions, c.plan.Effects)
}

// decide judges each effect by itself, and keeps the strictest answer.
func (c *call) decide() error {
	if c.tool.Role != "" { // An operation answers to its role, which resolve checked.
		return nil
	}
	c.judged.Taint = c
	for _, e := range c.effects() {
		for i, v := range c.policy.Verdicts(make([]policy.Verdict, 0, 8), &c.judged, e) {
			c.verdict = c.verdict.Stricter(v)
			if v.Action == policy.Deny {
				return c.denial(e, v)
			}
			if v.Action == policy.Ask || i == 0 && e.Safety == tool.Critical {
				c.verdict = c.verdict.Stricter(policy.Verdict{Action: policy.Ask, Rule: "safety", Reason: e.Why})
				c.asks = append(c.asks, c.askFor(e, v))
			}
		}
	}
	if reason := c.alwaysAsks(); reason != "" {
		c.verdict = c.verdict.Stricter(policy.Verdict{Action: policy.Ask, Rule: "safety", Reason: reason})
		c.asks = slices.DeleteFunc(c.asks, func(a approval.Ask) bool { return a.Whole() && a.Rule == "safety" })
		c.asks = append(c.asks, approval.Ask{Effect: tool.Effect{Kind: c.judged.Kind}, Rule: "safety", Reason: reason, EveryTime: true})
	}
	return nil
}

// effects returns what the call will touch; failing that, the call as a whole.
func (c *call) effects() []tool.Effect {
	if len(c.plan.Effects) == 0 {
		return []tool.Effect{{Kind: c.judged.Kind}}
	}
	return c.plan.Effects
}

// alwaysAsks says why no rule, mode or grant can spare the call an approval, or "".
func (c *call) alwaysAsks() string {
	switch {
	case c.judged.Safety == tool.Critical:
		return "its safety level is critical"
	case slices.Contains(c.tool.Preconditions, tool.ApprovalTokenValid):
		return "it has the precondition " + string(tool.ApprovalTokenValid)
	}
	return ""
}

func (c *call) askFor(e tool.Effect, v policy.Verdict) approval.Ask {
	e.Command = slices.Clone(e.Command)
	for i, word := range e.Command { // It is stored and shown.
		e.Command[i] = c.Secrets.Text(word)
	}
	if !utf8.ValidString(e.Path) { // JSON would store another name, and its approval would never cover this one.
		quoted := strconv.Quote(e.Path)
		e.Path = quoted[1 : len(quoted)-1]
	}
	source := c.policy.Source(v.Rule)
	ask := approval.Ask{Effect: e, Rule: v.Rule, Text: source.Text, Line: source.Line, Reason: cmp.Or(v.Reason, e.Why)}
	// A grant for "$X push" would cover whatever $X is next time.
	ask.EveryTime = e.Safety == tool.Critical || e.Unresolved && e.Known == 0
	if !c.policy.Taint.KeepGrants && sends(c.tool) && c.Tainted() {
		ask.EveryTime = true
		ask.Reason = strings.TrimPrefix(ask.Reason+"; ", "; ") + "the agent has lately read untrusted content, so no grant covers a message"
	}
	return ask
}

// limit counts the call against its caller's rate limits.
func (c *call) limit() error {
	if c.tool.Role != "" {
		return nil
	}
	var limits []rate.Limit
	for _, l := range c.policy.Limits(c.req.Caller, c.judged.Tool) {
		limits = append(limits, rate.Limit{Name: l.ID, PerMinute: l.PerMinute, Burst: l.Burst})
	}
	if own := c.tool.Rate; own.PerMinute > 0 {
		limits = append(limits, rate.Limit{Name: "rate_limits of " + c.tool.ID, PerMinute: own.PerMinute, Burst: own.Burst})
	}
	return c.Rates.Take(c.ctx, c.req.Caller, limits)
}

// A refusal is the cause of a denial, which tells the audit the rule.
type refusal struct{ policy.Verdict }

func (r refusal) Error() string {
	if r.Reason == "" {
		return r.Rule
	}
	return r.Rule + ": " + r.Reason
}

func (c *call) denial(what any, v policy.Verdict) error {
	return tool.Errorf(tool.CodeDenied, "%s is denied by permission policy (%w)", what, refusal{v}).
		WithHint("Do not try to get around this. If the work needs it, ask the user to change the policy.")
}
