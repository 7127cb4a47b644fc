package cli

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/belt/ops"
	"toolrail/internal/gate/approval"
	"toolrail/internal/text"
	"toolrail/tool"
)

var governCommands = []func(*cli) *cobra.Command{
	(*cli).approvals, (*cli).approve, (*cli).deny, (*cli).grants, (*cli).policy, (*cli).audit, (*cli).token, (*cli).agent, (*cli).console,
}

func (c *cli) approvals() *cobra.Command {
	cmd := listing(c, "approvals", "List the calls that wait for approval", "approvals.list",
		"Nothing waits for approval.", "ID ORG AGENT TOOL ASKS EXPIRES", func(r approval.Request) []string {
			return []string{r.ID, r.Caller.Org, r.Caller.Agent, r.Tool, text.Short(r.Asks[len(r.Asks)-1].Effect.String(), 80), when(r.Expires)}
		})
	list, watching := cmd.RunE, cmd.Flags().BoolP("watch", "w", false, "show each request as it comes, and on a terminal ask about it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*watching {
			return list(cmd, args)
		}
		asJSON, _ := cmd.Flags().GetBool("json")
		return c.with(cmd.Context(), args, func(ctx context.Context, a *app.App, _ []string) error { return watchApprovals(ctx, a, asJSON) })
	}
	return cmd
}

func watchApprovals(ctx context.Context, a *app.App, asJSON bool) error {
	fmt.Fprintln(os.Stderr, "Watching for calls that need approval. Ctrl-C stops.")
	var typed chan string
	if !asJSON && onTerminal(os.Stdin) {
		typed = make(chan string, 64)
		go func() {
			defer close(typed)
			for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
				typed <- lines.Text()
			}
		}()
	}
	for shown := map[string]bool{}; ctx.Err() == nil; {
		waiting, err := a.Gate.Approvals.Waiting(context.WithoutCancel(ctx), "")
		still := map[string]bool{}
		for _, r := range waiting {
			switch still[r.ID] = true; {
			case shown[r.ID] || err != nil || ctx.Err() != nil:
			case asJSON:
				err = printJSON(r)
			default:
				if _, err = fmt.Printf("\n%-10s %s\n%s", "Request", r.ID, r.Describe()); typed != nil {
					askAbout(ctx, a, r, typed)
				}
			}
		}
		if shown = still; err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
		}
	}
	return nil
}

func askAbout(ctx context.Context, a *app.App, r approval.Request, typed chan string) {
	for len(typed) > 0 { // What was typed before the request was shown is no answer to it.
		<-typed
	}
	fmt.Fprint(os.Stderr, "Approve? y = once, a = always, n [reason] = deny, Enter = skip: ")
	var line string
	select {
	case line = <-typed:
	case <-ctx.Done():
	}
	word, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
	operation, done, in := "approvals.approve", "Approved.", map[string]any{"id": r.ID, "reason": reason}
	switch strings.ToLower(word) {
	case "y", "yes":
	case "a", "always":
		in["always"] = true
	case "n", "no":
		operation, done = "approvals.deny", "Denied."
	default:
		fmt.Fprintln(os.Stderr, "It still waits.")
		return
	}
	if err := a.Operate(ctx, operation, in, nil); err != nil {
		done = text.Line(err.Error())
	}
	fmt.Fprintln(os.Stderr, done)
}

func (c *cli) approve() *cobra.Command {
	var always, yes bool
	var reason string
	cmd := c.command("approve ID", "Show a call, and approve it", cobra.ExactArgs(1), func(ctx context.Context, a *app.App, args []string) error {
		var r approval.Request
		if err := a.Operate(ctx, "approvals.get", ops.ByID{ID: args[0]}, &r); err != nil {
			return err
		}
		question := "Approve this call once?"
		if always {
			question = "Always let this agent do what it asks to, with this tool, in this workspace?"
		}
		if !yes && r.Status == approval.Pending {
			if fmt.Println(r.Describe()); !confirm(ctx, question) {
				return tool.Errorf(tool.CodeFailed, "%s was not approved, and still waits", r.ID).
					WithHint("Answer y, or pass --yes. To refuse it, run: toolrail deny %s", r.ID)
			}
		}
		if err := a.Operate(ctx, "approvals.approve", map[string]any{"id": r.ID, "always": always, "reason": reason}, nil); err != nil {
			return err
		}
		return printText("Approved " + r.ID + ". The agent can now repeat the call.")
	})
	cmd.Flags().BoolVar(&always, "always", false, "leave a grant, so that the same thing is not asked again")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record")
	return c.completing(cmd, waitingIDs)
}

func (c *cli) deny() *cobra.Command {
	var reason string
	cmd := c.command("deny ID", "Deny a call", cobra.ExactArgs(1), func(ctx context.Context, a *app.App, args []string) error {
		if err := a.Operate(ctx, "approvals.deny", map[string]any{"id": args[0], "reason": reason}, nil); err != nil {
			return err
		}
		return printText("Denied " + args[0] + ".")
	})
	cmd.Flags().StringVar(&reason, "reason", "", "why; the agent is told")
	return c.completing(cmd, waitingIDs)
}

func (c *cli) grants() *cobra.Command {
	cmd := listing(c, "grants", "List what approve --always has granted", "grants.list",
		"There are no grants.", "ID ORG AGENT TOOL COVERS WORKSPACE BY EXPIRES", func(g approval.Grant) []string {
			return []string{g.ID, g.Org, g.Agent, g.Tool, g.Effect, g.Workspace, g.By, when(g.Expires)}
		})
	cmd.AddCommand(c.command("revoke ID", "End a grant", cobra.ExactArgs(1), func(ctx context.Context, a *app.App, args []string) error {
		return a.Operate(ctx, "grants.revoke", ops.ByID{ID: args[0]}, nil)
	}))
	return cmd
}
