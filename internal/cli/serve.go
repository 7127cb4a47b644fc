package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/belt/ops"
	"toolrail/internal/identity"
	"toolrail/tool"
)

func (c *cli) serve() *cobra.Command {
	var listen string
	cmd := c.command("serve", "Serve REST, MCP and the console over HTTP", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) error {
		listener, err := a.Listen(ctx, listen)
		if err != nil {
			return err
		}
		defer listener.Close()
		return a.Serve(ctx, listener, func() error { return greet(ctx, a, a.BaseURL("")) })
	})
	cmd.Flags().StringVar(&listen, "listen", "", "the `address` to listen on (default 127.0.0.1:8013)")
	return cmd
}

func (c *cli) console() *cobra.Command {
	var listen string
	cmd := c.command("console", "Print a link that signs you in to the console, once", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) error {
		link, err := a.SignInLink(ctx, a.BaseURL(listen))
		if err != nil {
			return err
		}
		return printText(link)
	})
	cmd.Flags().StringVar(&listen, "listen", "", "the `address` that serve was given")
	return cmd
}

// greet says where Toolrail is, and the first time also how to call it.
func greet(ctx context.Context, a *app.App, base string) error {
	where := fmt.Sprintf("Toolrail is serving on %s\n  REST       %[1]s/api/v1\n  MCP        %[1]s/mcp/server\n  Workspace  %s\n",
		base, cmp.Or(a.Workspace, "none (choose one with --workspace)"))
	if a.Config.Database != "" && !onTerminal(os.Stdout) { // A replica's output goes to a log that many can read.
		return printText(where + "For a token, run `toolrail token create NAME`. For the console, run `toolrail console`.")
	}
	known, err := a.Tokens.Ever(ctx)
	var first ops.NewToken
	if err == nil && !known {
		err = a.Operate(ctx, "tokens.create", map[string]string{"name": identity.DefaultAgent}, &first)
	}
	if tool.CodeOf(err) == tool.CodeConflict { // Another replica was first, and shows it.
		known, err = true, nil
	}
	link, linkErr := a.SignInLink(ctx, base)
	if err := cmp.Or(err, linkErr); err != nil {
		return err
	}
	fmt.Printf("%s  Console    %s\n", where, link)
	if known {
		fmt.Println("For a token, run `toolrail token create NAME`.")
	} else {
		fmt.Printf("\nYour first token, shown only now:\n\n  %s\n\nTry it:\n\n", first.Token)
		example := fmt.Sprintf(`%s/api/v1/tools/execute -d '{"tool": "glob", "args": {"pattern": "*"}}'`, base)
		if a.Workspace == "" {
			example = base + "/api/v1/tools"
		}
		fmt.Printf("  curl -H 'Authorization: Bearer %s' %s\n\n", first.Token, example)
	}
	return nil
}
