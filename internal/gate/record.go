package gate

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/audit"
	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// How much of a call the audit keeps.
const (
	keptArgs    = 32 << 10
	keptResult  = 2 << 10
	keptEffects = 16
)

func newCallID() string { return strconv.FormatUint(rand.Uint64(), 36) }

// record writes the call's last record. A result that cannot be recorded is
// withheld, unless the call's start is on record and it has had its effect.
func (c *call) record(result *tool.Result, failure *tool.Error) (*tool.Result, error) {
	r := c.entry(audit.OK)
	r.Micros = max(time.Since(c.began).Microseconds(), 1)
	// An operation may return a credential, or the audit itself; and tool_call what is on record already.
	relayed := c.tool != nil && c.tool.ID == "tool_call" && c.started
	if result != nil && c.tool.Role == "" && !relayed {
		r.Result = text.Short(cmp.Or(result.Text, string(text.Cut(result.Value, keptResult+4))), keptResult)
	}
	if failure != nil {
		r.Outcome, r.Code, r.Error = c.outcomeOf(failure), failure.Code, text.Short(failure.Message, keptResult)
		r.Approval = cmp.Or(failure.ApprovalID, r.Approval)
		if by, ok := errors.AsType[refusal](failure); ok {
			r.Rule = by.Rule
		}
		if relayed {
			r.Error = ""
		}
	}
	r.Result, r.Error = c.concealText(r.Result), c.concealText(r.Error)
	if quiet := failure == nil && c.tool.Role != "" && c.tool.Kind == tool.Read; quiet {
		return result, nil // Watching the audit must not fill it.
	}
	if err := c.Audit.Append(r); err != nil {
		c.Log.Error("a call could not be recorded", "tool", r.Tool, "error", store.Cause(err))
		if !c.started && failure == nil {
			return nil, unrecorded("the result is withheld", err)
		}
	}
	if failure != nil {
		return result, failure
	}
	return result, nil
}

func unrecorded(consequence string, err error) *tool.Error {
	return tool.Errorf(tool.CodeUnavailable, "%s, because it could not be recorded: %w", consequence, err).
		WithHint("Repeat it later. If this lasts, an operator must look at the database, and at the room on its disk.")
}

func (c *call) outcomeOf(failure *tool.Error) audit.Outcome {
	switch failure.Code {
	case tool.CodeDenied, tool.CodeInsufficientRole, tool.CodePrecondition, tool.CodeRateLimited:
		return audit.Denied
	case tool.CodeApprovalRequired:
		return audit.Asked
	case tool.CodeCancelled:
		return audit.Cancelled
	case tool.CodeUnknownTool, tool.CodeInvalidArguments, tool.CodeTooLarge:
		if !c.started {
			return audit.Invalid
		}
	}
	return audit.Failed
}

// entry returns what is known of the call so far.
func (c *call) entry(outcome audit.Outcome) *audit.Record {
	who := c.req.Caller
	r := &audit.Record{
		Key:  audit.Key{Org: who.Org, Agent: who.Agent, Outcome: outcome},
		Call: c.id, Door: c.req.Door, Department: who.Department, User: who.User, Workspace: who.Workspace,
		Kind: c.judged.Kind, Rule: c.verdict.Rule,
		Body: audit.Body{Args: c.keptArgs(), Effects: c.keptEffects()},
	}
	c.noteJudgement(r)
	if c.tool != nil {
		r.Tool = c.tool.ID
	} else {
		r.Tool = text.Short(c.Secrets.Text(c.req.Tool), 200)
	}
	if c.parent != nil {
		r.Parent = c.parent.id
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.approved != nil {
		r.Approval = c.approved.ID
	}
	return r
}

func (c *call) keptArgs() wire.Raw {
	args := c.args.Raw
	if args == nil {
		args = c.req.Args
	}
	if hidden := c.hiddenArguments(); hidden != nil {
		members, _ := wire.Split(c.args.Raw)
		for i, m := range members {
			if slices.ContainsFunc(hidden, func(name string) bool { return strings.EqualFold(name, m.Name) }) {
				members[i].Value = wire.Quote(secret.Mask)
			}
		}
		args = members.Raw()
	}
	args = c.conceal(args)
	if len(args) > keptArgs || c.args.Raw == nil && !wire.Raw(args).IsValid() {
		return wire.Quote(text.Short(string(text.Cut(args, keptArgs+4)), keptArgs))
	}
	return args
}

func (c *call) hiddenArguments() []string {
	switch {
	case c.tool == nil:
		return nil
	case c.verdict.Action == "":
		return slices.Concat(c.tool.Credentials, c.tool.Doubtful)
	}
	return c.tool.Credentials
}

// conceal masks in JSON the secrets, and the values that the plan named.
func (c *call) conceal(value []byte) []byte {
	if value = c.Secrets.JSON(value); c.plan.Conceal == nil {
		return value
	}
	return secret.Rewrite(value, c.concealText)
}

func (c *call) concealText(s string) string {
	for _, value := range c.plan.Conceal {
		if value != "" && s == value || len(value) >= 4 { // A shorter one is in too many words.
			s = strings.ReplaceAll(s, value, secret.Mask)
		}
	}
	return s
}

func (c *call) keptEffects() (kept []tool.Effect) {
	for _, e := range c.plan.Effects[:min(len(c.plan.Effects), keptEffects)] {
		if len(e.String()) <= 4096 && c.Secrets.Text(e.String()) == e.String() { // The arguments still show it.
			kept = append(kept, e)
		}
	}
	return kept
}
