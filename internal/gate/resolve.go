package gate

import (
	"cmp"
	"context"
	"slices"

	"toolrail/internal/gate/policy"
	"toolrail/internal/identity"
	"toolrail/internal/registry"
	"toolrail/internal/registry/schema"
	"toolrail/internal/text"
	"toolrail/tool"
)

func (c *call) resolve(ctx context.Context) error {
	if c.req.Outside != nil {
		c.tool = c.req.Outside
		return c.admit()
	}
	ref, err := c.Registry.Resolve(ctx, c.req.Caller.Org, c.req.Tool)
	if err == nil && ref.Role != "" && !c.req.Operations {
		err = registry.ErrUnknown(c.req.Tool)
	}
	if tool.CodeOf(err) == tool.CodeUnknownTool {
		return c.suggest(tool.AsError(err))
	}
	if err != nil {
		return err
	}
	if c.tool = ref; ref.Role != "" && !c.req.Caller.Role.Has(ref.Role) {
		return tool.Errorf(tool.CodeInsufficientRole, "%s needs the %s role", ref.Name, ref.Role).
			WithHint("Use a token made with: toolrail token create NAME --role %s", ref.Role)
	}
	return c.admit()
}

// admit refuses a tool that the caller may not use at all, before its arguments are looked at.
func (c *call) admit() error {
	if c.tool.Role == "" {
		if v, barred := c.policy.Bars(c.req.Caller, toolOf(c.tool)); barred {
			c.verdict = v
			return c.denial(c.tool.Name, v)
		}
	}
	return c.tool.Unready()
}

func (c *call) suggest(unknown *tool.Error) error {
	offered := c.offered(c.req.Caller, c.Registry.Loaded(c.req.Caller.Org))
	near := text.Closest(text.Cut(c.req.Tool, 200), func(yield func(string) bool) {
		for _, ref := range offered {
			if !yield(ref.PortableName()) {
				return
			}
		}
	})
	if near == "" {
		return unknown
	}
	return unknown.WithHint("Did you mean %s?", near)
}

// Tools returns the catalogue as one caller may see it: the listed and
// deferred tools that are set up and that policy does not rule out.
func (g *Gate) Tools(ctx context.Context, caller tool.Caller) []*registry.Ref {
	return g.offered(caller, g.Registry.View(ctx, caller.Org))
}

func (g *Gate) offered(caller tool.Caller, view *registry.View) []*registry.Ref {
	offers := g.Offers(caller)
	return slices.DeleteFunc(slices.Clone(view.All()), func(ref *registry.Ref) bool {
		return ref.Listing == tool.Unlisted || !offers(ref)
	})
}

// Offers returns a test of whether a caller may be told about a tool.
func (g *Gate) Offers(caller tool.Caller) func(*registry.Ref) bool {
	p := g.Policy()
	return func(ref *registry.Ref) bool {
		return ref.Role == "" && ref.Unready() == nil && p.Offers(caller, toolOf(ref))
	}
}

func toolOf(ref *registry.Ref) policy.Tool {
	return policy.Tool{Names: ref.Names, Borrowed: ref.Borrowed, Native: ref.Native(), Discovery: ref.Source.Tier == registry.Core}
}

// grantArgument may stand among any tool's arguments. It is for the gate.
const grantArgument = "approval_grant"

func (c *call) validate() error {
	args, err := schema.ParseArgs(c.req.Args)
	if err != nil {
		return err
	}
	if grant, given := args.Value[grantArgument].(string); given {
		c.req.Grant, args = grant, args.Without(grantArgument)
	}
	c.args = args
	s, err := c.tool.Schema()
	if err != nil {
		return tool.Errorf(tool.CodeUnavailable, "%s cannot be called, because its input schema is broken: %w", c.tool.Name, err).
			WithHint("The tool's author must mend the schema.")
	}
	c.args, err = s.Check(args)
	if c.tool.Role != "" && identity.Scope(c.req.Caller) == "" {
		c.req.Caller.Org = cmp.Or(c.concerns(), c.req.Caller.Org)
		c.Secrets = c.Gate.Secrets.For(c.req.Caller.Org)
	}
	return err
}

// concerns returns the organization that the local person's operation is
// about, if it says. The record belongs in that one's audit and in no other.
func (c *call) concerns() string {
	if id, _ := c.args.Value["id"].(string); id != "" {
		if org := c.Approvals.Owner(c.ctx, id); org != "" {
			return org
		}
	}
	org, _ := c.args.Value["org"].(string)
	return text.Cut(org, 64)
}
