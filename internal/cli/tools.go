package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/registry"
	"toolrail/internal/server/rest"
	"toolrail/internal/text"
	"toolrail/internal/wire"
)

func (c *cli) tools() *cobra.Command {
	return group("tools", "Look at the tools", c.toolsList(), c.completing(c.toolsShow(), toolChoices), c.toolsSearch(), c.toolsExport(), c.toolsAccept())
}

func (c *cli) toolsList() *cobra.Command {
	var agent string
	var asJSON bool
	cmd := c.command("list", "List the tools that an agent can use", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) error {
		caller, err := a.Agent(agent)
		if err != nil {
			return err
		}
		byName := func(a, b *registry.Ref) int { return strings.Compare(a.Name, b.Name) }
		return printTools(slices.SortedFunc(slices.Values(a.Gate.Tools(ctx, caller)), byName), asJSON)
	})
	return jsonFlag(agentFlag(cmd, &agent), &asJSON)
}

func (c *cli) toolsSearch() *cobra.Command {
	var agent string
	var limit int
	var asJSON bool
	cmd := c.command("search WORDS...", "Find tools, as tool_search does", cobra.MinimumNArgs(1), func(ctx context.Context, a *app.App, args []string) error {
		caller, err := a.Agent(agent)
		if err != nil {
			return err
		}
		return printTools(a.Catalog.Search(ctx, caller, strings.Join(args, " "), min(max(limit, 1), 1000)), asJSON)
	})
	cmd.Flags().IntVarP(&limit, "limit", "n", 5, "how many tools to show")
	return jsonFlag(agentFlag(cmd, &agent), &asJSON)
}

func printTools(refs []*registry.Ref, asJSON bool) error {
	tools := make([]rest.Tool, len(refs))
	for i, ref := range refs {
		tools[i] = rest.Describe(ref)
	}
	if asJSON {
		return printJSON(tools)
	}
	return printTable(tools, "There are no such tools.", "NAME KIND SAFETY OFFERED DESCRIPTION", func(t rest.Tool) []string {
		offered := "listed"
		if t.Deferred {
			offered = "deferred"
		}
		return []string{t.ID, string(t.Kind), string(t.Safety), offered, text.Short(strings.Join(strings.Fields(t.Description), " "), 70)}
	})
}

func (c *cli) toolsShow() *cobra.Command {
	return c.command("show TOOL", "Print a tool's definition", cobra.ExactArgs(1), func(ctx context.Context, a *app.App, args []string) error {
		caller, _ := a.Agent("")
		ref, err := a.Gate.Registry.Resolve(ctx, caller.Org, args[0])
		if err != nil {
			return err
		}
		if err := printIndented(rest.Describe(ref)); err != nil {
			return err
		}
		return ref.Unready()
	})
}

func printIndented(v any) error {
	raw := wire.Encode(v)
	_ = raw.Indent(jsontext.WithIndent("  ")) // It was valid a line ago.
	return printText(string(raw))
}
