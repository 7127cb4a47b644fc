package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/gate"
	"toolrail/internal/registry/schema"
	"toolrail/internal/server/rest"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

type callFlags struct {
	agent, server, wih string
	asJSON, whole      bool
	timeout            time.Duration
}

func (c *cli) call() *cobra.Command {
	var f callFlags
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON | key=value ...]",
		Short: "Call a tool, as an agent would",
		Long: `Call a tool, as an agent would. The arguments are one JSON object, - to read
that from stdin, or key=value pairs, which take the types of the tool's schema.

Exit codes: 0 done, 1 failed, 2 usage, 3 denied, 4 awaits approval.`,
		Example: `  toolrail call grep pattern=TODO glob='*.go'
  toolrail call read '{"path": "README.md", "limit": 20}' --json`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.wih = c.opts.WIH; f.server != "" {
				return f.remote(cmd.Context(), args[0], args[1:])
			}
			return c.with(cmd.Context(), args, f.local)
		},
	}
	agentFlag(cmd, &f.agent)
	cmd.Flags().StringVar(&f.server, "server", "", "call the Toolrail at this `URL`, with the token in $TOOLRAIL_TOKEN")
	cmd.Flags().BoolVar(&f.whole, "whole", false, "do not page a long result")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "how long the call may take (default the tool's own)")
	return c.completing(jsonFlag(cmd, &f.asJSON), toolCalls)
}

func agentFlag(cmd *cobra.Command, agent *string) *cobra.Command {
	cmd.Flags().StringVar(agent, "agent", "", "act as the agent of this `name` (default \"default\")")
	return cmd
}

func (f *callFlags) local(ctx context.Context, a *app.App, args []string) error {
	caller, err := a.Agent(f.agent)
	if err != nil {
		return err
	}
	req := gate.Request{Caller: caller, Tool: args[0], Door: "cli", Whole: f.whole, Timeout: f.timeout}
	req.Args, err = readArguments(args[1:], func() []byte {
		if ref, err := a.Gate.Registry.Resolve(ctx, caller.Org, req.Tool); err == nil {
			return ref.Input
		}
		return nil
	})
	if err != nil {
		return err
	}
	if onTerminal(os.Stderr) && !f.asJSON {
		req.Progress = func(p tool.Progress) {
			fmt.Fprintln(os.Stderr, text.Block(cmp.Or(strings.TrimRight(p.Message, "\n"), fmt.Sprint(p.Done))))
		}
	}
	began := time.Now()
	result, err := a.Gate.Call(ctx, req)
	if f.asJSON {
		_, body := rest.Answer(req.Tool, result, err, time.Since(began))
		return printBody(wire.Encode(body), err)
	}
	if err != nil {
		return err
	}
	return printText(wire.Readable(result))
}

func printBody(body wire.Raw, err error) error {
	if printing := printText(string(body)); err == nil {
		return printing
	}
	return quiet{err}
}

// readArguments turns a command line's words into JSON. input is called only
// for key=value pairs, and may return nil.
func readArguments(words []string, input func() []byte) ([]byte, error) {
	if len(words) == 1 && words[0] == "-" {
		piped, err := io.ReadAll(io.LimitReader(os.Stdin, wire.MaxRequest))
		return text.Decode(piped), err
	}
	if len(words) == 0 || len(words) == 1 && strings.ContainsAny(text.Cut(strings.TrimSpace(words[0]), 1), `{["`) {
		return []byte(strings.Join(words, "")), nil
	}
	types, err := schema.Compile(input(), false)
	if err != nil { // The call itself reports an unknown tool or a broken schema.
		types, _ = schema.Compile([]byte("{}"), false)
	}
	var args wire.Object
	for _, word := range words {
		name, value, paired := strings.Cut(word, "=")
		if !paired || name == "" {
			return nil, usage("%q is neither key=value nor a JSON object", word)
		}
		args = append(args, wire.Member{Name: name, Value: types.FromText(name, value)})
	}
	return args.Raw(), nil
}

func (f *callFlags) remote(ctx context.Context, name string, words []string) error {
	args, err := readArguments(words, func() []byte {
		var catalogue struct {
			Tools []rest.Tool `json:"tools"`
		}
		raw, _ := f.request(ctx, http.MethodGet, "/api/v1/tools", nil)
		_ = wire.Decode(raw, &catalogue) // Then the call itself fails, and says why.
		for _, t := range catalogue.Tools {
			if t.ID == name || t.Name == name || t.ID == strings.Replace(name, ".", "__", 1) {
				return t.Parameters
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	call := map[string]any{"tool": name, "args": string(args), "whole": f.whole}
	if f.timeout > 0 {
		call["timeout"] = f.timeout.Seconds()
	}
	raw, err := f.request(ctx, http.MethodPost, "/api/v1/tools/execute", wire.Encode(call))
	if err != nil {
		return err
	}
	var body rest.Body
	if wire.Decode(raw, &body) != nil || !body.Success && body.Code == "" {
		return fmt.Errorf("%s did not answer as Toolrail does: %s", f.server, text.Short(string(raw), 200))
	}
	if !body.Success {
		err = tool.Errorf(body.Code, "%s", cmp.Or(body.Detail, body.Error)).WithHint("%s", body.Hint)
	}
	if f.asJSON {
		return printBody(raw, err)
	}
	if err != nil {
		return err
	}
	return printText(cmp.Or(wire.Unquote(body.Result), string(body.Result)))
}

func (f *callFlags) request(ctx context.Context, method, path string, body []byte) (wire.Raw, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(f.server, "/")+path, bytes.NewReader(body))
	if err != nil || req.URL.Host == "" {
		return nil, usage("--server takes a URL, such as http://127.0.0.1:8013")
	}
	req.Header.Set("Authorization", "Bearer "+strings.TrimSpace(os.Getenv("TOOLRAIL_TOKEN")))
	req.Header.Set("X-Toolrail-WIH", f.wih)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}
