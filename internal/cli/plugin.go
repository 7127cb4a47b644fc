package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/belt/ops"
	"toolrail/internal/source/plugin"
	"toolrail/internal/source/plugin/market"
	"toolrail/internal/source/skill"
	"toolrail/internal/text"
	"toolrail/tool"
)

var extensionCommands = []func(*cli) *cobra.Command{(*cli).skills, (*cli).plugin, (*cli).backup, (*cli).restore, (*cli).database}

func (c *cli) skills() *cobra.Command {
	return c.command("skills", "List the skills, and what each lacks", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) error {
		var list skill.List
		if err := a.Operate(ctx, skill.ToolName, skill.Args{Action: "list"}, &list); err != nil {
			return err
		}
		warn(list.Faults)
		return printTable(list.Skills, "There are no skills.", "NAME DESCRIPTION LACKS", func(s skill.Summary) []string {
			return []string{s.Name, text.Short(s.Description, 70), strings.Join(s.Unmet, "; ")}
		})
	})
}

func warn(faults []string) {
	for _, fault := range faults {
		fmt.Fprintln(os.Stderr, "warning:", text.Line(fault))
	}
}

type pluginFlags struct {
	source string
	yes    bool
}

func (c *cli) plugin() *cobra.Command {
	var f pluginFlags
	install := c.command("install ID[@VERSION] | ./FOLDER", "Show a plugin's permissions, test it and install it", cobra.ExactArgs(1), f.install)
	update := c.command("update [ID...]", "Install the newer versions of plugins", cobra.ArbitraryArgs, f.update)
	publish := c.command("publish FOLDER", "Sign a plugin and publish it", cobra.ExactArgs(1), f.publish)
	for _, cmd := range []*cobra.Command{install, update} {
		cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "grant the permissions that it asks for")
	}
	for _, cmd := range []*cobra.Command{install, publish} {
		cmd.Flags().StringVar(&f.source, "source", "", "the marketplace's `name`, if there are several")
	}
	cmd := group("plugin", "Find, install and publish plugins",
		c.command("search [WORD...]", "Search the marketplaces and the MCP Registry", cobra.ArbitraryArgs, searchMarket),
		install, update,
		listing(c, "list", "List the installed plugins", "plugins.list", "No plugin is installed.", "ID VERSION SOURCE SIGNER STATE", func(p plugin.Installed) []string {
			return []string{p.ID, p.Version, cmp.Or(p.Source, "a folder"), cmp.Or(p.Signer, "nobody"), cmp.Or(p.Fault, "ok")}
		}),
		c.command("rm ID", "Remove a plugin", cobra.ExactArgs(1), func(ctx context.Context, a *app.App, args []string) error {
			return a.Operate(ctx, "plugins.remove", ops.ByID{ID: args[0]}, nil)
		}),
		publish,
		c.command("key", "Print the public key of what you publish", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) error {
			var key string
			if err := a.Operate(ctx, "plugins.key", nil, &key); err != nil {
				return err
			}
			return printText(key)
		}),
	)
	cmd.Aliases = []string{"plugins", "marketplace"}
	return cmd
}

func searchMarket(ctx context.Context, a *app.App, words []string) error {
	var found market.Found
	if err := a.Operate(ctx, "marketplace_search", plugin.SearchArgs{Query: strings.Join(words, " ")}, &found); err != nil {
		return err
	}
	warn(found.Faults)
	err := printTable(found.Plugins, "No plugin was found.", "ID VERSION SOURCE DESCRIPTION", func(l market.Listing) []string {
		return []string{l.ID, l.Version, l.Source, text.Short(l.Description, 80)}
	})
	for _, s := range found.Servers {
		fmt.Printf("\n%s\n", text.Line(fmt.Sprintf("%s %s (MCP Registry): %s", s.Name, s.Version, s.Description)))
		if s.Entry != nil {
			fmt.Println("  mcpServers:", text.Line(string(s.Entry)))
		}
	}
	return err
}

func (f *pluginFlags) install(ctx context.Context, a *app.App, args []string) error {
	in := plugin.InstallArgs{Wanted: plugin.Wanted{ID: args[0], Source: f.source}, Folder: strings.HasPrefix(args[0], ".") || filepath.Base(args[0]) != args[0]}
	if !in.Folder {
		in.ID, in.Version, _ = strings.Cut(args[0], "@")
	}
	return f.take(ctx, a, in, "")
}

// take shows a plugin's offer and installs it, unless its version is no newer than had.
func (f *pluginFlags) take(ctx context.Context, a *app.App, in plugin.InstallArgs, had string) error {
	var out plugin.Outcome
	if err := a.Operate(ctx, "plugins.install", in, &out); err != nil {
		return err
	}
	offer := *out.Offer
	if had != "" && !market.Newer(offer.Version, had) {
		return printText(offer.ID + " is up to date.")
	}
	fmt.Printf("%s %s (%s)\n", offer.ID, offer.Version, offer.Digest)
	for _, term := range offer.Terms {
		fmt.Println("  " + text.Line(term))
	}
	if !f.yes && (!onTerminal(os.Stdin) || !confirm(ctx, "Install it?")) {
		return tool.Errorf(tool.CodeDenied, "%s was not installed", offer.ID).WithHint("--yes approves it.")
	}
	in.Digest = offer.Digest
	if err := a.Operate(ctx, "plugins.install", in, nil); err != nil {
		return err
	}
	return printText(fmt.Sprintf("Installed %s %s.", offer.ID, offer.Version))
}

func (f *pluginFlags) update(ctx context.Context, a *app.App, ids []string) (err error) {
	var list ops.List[plugin.Installed]
	if err := a.Operate(ctx, "plugins.list", nil, &list); err != nil {
		return err
	}
	published := slices.DeleteFunc(list.Items, func(p plugin.Installed) bool { return p.Source == "" })
	for _, id := range ids {
		if !slices.ContainsFunc(published, func(p plugin.Installed) bool { return p.ID == id }) {
			return tool.Errorf(tool.CodeNotFound, "no plugin was installed from a marketplace as %q", id).WithHint("See: toolrail plugin list")
		}
	}
	for _, p := range published {
		if len(ids) == 0 || slices.Contains(ids, p.ID) {
			err = errors.Join(err, f.take(ctx, a, plugin.InstallArgs{Wanted: plugin.Wanted{ID: p.ID}}, p.Version))
		}
	}
	return err
}

func (f *pluginFlags) publish(ctx context.Context, a *app.App, args []string) error {
	var l market.Listing
	if err := a.Operate(ctx, "plugins.publish", plugin.PublishArgs{Path: args[0], Source: f.source}, &l); err != nil {
		return err
	}
	return printText(fmt.Sprintf("Published %s %s to %s (%s).", l.ID, l.Version, l.Source, l.Digest))
}
