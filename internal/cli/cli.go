// Package cli is the toolrail command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/text"
	"toolrail/tool"
)

// The exit codes.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitDenied   = 3
	exitApproval = 4
)

// commands lists each command under its heading in the help.
var commands = []struct {
	group string
	make  []func(*cli) *cobra.Command
}{
	{"Run", []func(*cli) *cobra.Command{
		(*cli).serve,
		(*cli).mcp,
		(*cli).call,
	}},
	{"Tools", []func(*cli) *cobra.Command{
		(*cli).tools,
		(*cli).servers,
		(*cli).login,
		(*cli).logout,
		(*cli).secret,
	}},
	{"Govern", governCommands},
	{"Extend and keep", extensionCommands},
	{"Write tools", []func(*cli) *cobra.Command{
		(*cli).newTool,
		(*cli).lint,
		(*cli).test,
		(*cli).add,
		(*cli).remove,
	}},
	{"Set up", append([]func(*cli) *cobra.Command{
		(*cli).connect,
		(*cli).importServers,
		(*cli).disconnect,
		(*cli).hook,
		(*cli).version,
	}, sandboxCommands...)},
}

// cli holds the flags that every command takes.
type cli struct {
	opts    app.Options
	verbose bool
	// parsed is true once the command line has been understood.
	parsed bool
}

// Main runs the command line, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A closed stdout must not cut the shutdown short.
	c := new(cli)
	cmd, err := c.root().ExecuteContextC(ctx)
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return 0
	}
	failure := tool.AsError(err)
	if !c.parsed || failure.Code == codeUsage {
		failure = usage("%s", failure.Message).WithHint("See: %s --help", cmd.CommandPath())
	}
	if _, told := errors.AsType[quiet](err); !told {
		fmt.Fprintln(os.Stderr, "toolrail:", text.Block(failure.Message))
		if failure.Hint != "" {
			fmt.Fprintln(os.Stderr, text.Block(failure.Hint))
		}
	}
	switch failure.Code {
	case codeUsage:
		return exitUsage
	case tool.CodeDenied, tool.CodeInsufficientRole, tool.CodePrecondition:
		return exitDenied
	case tool.CodeApprovalRequired:
		return exitApproval
	}
	return exitFailed
}

const codeUsage tool.Code = "usage"

func usage(format string, args ...any) *tool.Error { return tool.Errorf(codeUsage, format, args...) }

// quiet wraps an error that the command has printed in its own way.
type quiet struct{ error }

func (q quiet) Unwrap() error { return q.error }

// Root returns the tree of commands, for what describes them.
func Root() *cobra.Command { return new(cli).root() }

func (c *cli) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:     "toolrail",
		Short:   "Give an AI agent its tools, and govern every call",
		Version: thisBuild().String(),

		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(*cobra.Command, []string) {
			c.parsed = true
			level := slog.LevelWarn
			if c.verbose {
				level = slog.LevelDebug
			}
			c.opts.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
		},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVar(&c.opts.Config, "config", "", "the configuration `file` (default $TOOLRAIL_CONFIG, else the user's toolrail.yaml)")
	flags.StringVar(&c.opts.Workspace, "workspace", "", "the `folder` that tools work in (default the working directory)")
	flags.StringVar(&c.opts.WIH, "wih", "", "work in the WIH of this `id`, and nowhere else")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "log more, attached servers' own output included")
	for _, section := range commands {
		root.AddGroup(&cobra.Group{ID: section.group, Title: section.group + ":"})
		for _, build := range section.make {
			cmd := build(c)
			cmd.GroupID = section.group
			root.AddCommand(cmd)
		}
	}
	return root
}

// An action is the body of a command that needs Toolrail put together.
type action func(ctx context.Context, a *app.App, args []string) error

// command makes a command that opens the app, runs, and closes it again.
func (c *cli) command(use, short string, args cobra.PositionalArgs, run action) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return c.with(cmd.Context(), args, run)
	}}
}

func (c *cli) with(ctx context.Context, args []string, run action) error {
	a, err := app.Open(ctx, c.opts)
	if err != nil {
		return err
	}
	err = run(ctx, a, args)
	if closing := a.Close(); closing != nil {
		a.Log.Warn("shutting down", "error", closing)
	}
	return err
}

// group makes a command that only holds others.
func group(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}
