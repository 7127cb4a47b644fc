package cli

import (
	"context"
	"log/slog"
	"strings"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/gate/approval"
	"toolrail/internal/text"
	"toolrail/internal/wire"
)

// A chooser gives what a shell may offer for the argument after those typed.
type chooser func(ctx context.Context, a *app.App, typed []string) []cobra.Completion

// completing gives a command its chooser. Pressing Tab starts no attached server and adds nothing to the audit.
func (c *cli) completing(cmd *cobra.Command, choose chooser) *cobra.Command {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, typed []string, begun string) (offers []cobra.Completion, how cobra.ShellCompDirective) {
		how, c.opts.Log = cobra.ShellCompDirectiveNoFileComp, slog.New(slog.DiscardHandler)
		_ = c.with(cmd.Context(), typed, func(ctx context.Context, a *app.App, _ []string) error { // The command itself will say what is wrong.
			for _, offer := range choose(ctx, a, typed) {
				if word, _, _ := strings.Cut(offer, "\t"); strings.HasPrefix(word, begun) && plainWord(word) {
					offers = append(offers, offer)
					if strings.HasSuffix(word, "=") {
						how |= cobra.ShellCompDirectiveNoSpace
					}
				}
			}
			return nil
		})
		return offers, how
	}
	return cmd
}

// plainWord keeps from a shell the names that it could take for more than text.
func plainWord(word string) bool {
	return strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz0123456789_.=-") == ""
}

func offer(word, about string) cobra.Completion {
	return cobra.CompletionWithDesc(word, text.Line(text.Short(strings.Join(strings.Fields(about), " "), 70)))
}

func toolChoices(_ context.Context, a *app.App, typed []string) (offers []cobra.Completion) {
	caller, _ := a.Agent("")
	for _, ref := range a.Gate.Registry.Loaded(caller.Org).All() {
		if len(typed) == 0 && ref.Role == "" {
			offers = append(offers, offer(ref.Name, ref.Description))
		}
	}
	return offers
}

// toolCalls offers a tool, and then its arguments.
func toolCalls(ctx context.Context, a *app.App, typed []string) (offers []cobra.Completion) {
	if len(typed) == 0 {
		return toolChoices(ctx, a, nil)
	}
	caller, _ := a.Agent("")
	ref := a.Gate.Registry.Loaded(caller.Org).Find(typed[0])
	if ref == nil {
		return nil
	}
	schema, _ := wire.Split(wire.Raw(ref.Input))
	properties, _ := wire.Split(schema.Get("properties"))
	for _, p := range properties {
		about, _ := wire.Split(p.Value)
		offers = append(offers, offer(p.Name+"=", about.Text("description")))
	}
	return offers
}

func waitingIDs(ctx context.Context, a *app.App, typed []string) (offers []cobra.Completion) {
	var waiting []approval.Request
	if len(typed) == 0 {
		waiting, _ = a.Gate.Approvals.Waiting(ctx, "")
	}
	for _, r := range waiting {
		offers = append(offers, offer(r.ID, r.Caller.Agent+": "+r.Tool))
	}
	return offers
}
