package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"toolrail/internal/app"
	"toolrail/internal/gate/policy"
	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/guest"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/text"
	"toolrail/tool"
)

var sandboxCommands = []func(*cli) *cobra.Command{(*cli).doctor, (*cli).image, (*cli).sandbox}

// A finding is one line of the doctor's report.
type finding struct {
	Name string `json:"name"`
	// Status is ok, warn or fail.
	Status string   `json:"status"`
	Detail string   `json:"detail"`
	Notes  []string `json:"notes,omitempty"`
}

// examinations each look at one part of the machine.
var examinations = []func(context.Context, *app.App) []finding{examineFolders, examineSandbox, examinePrograms, examineBackends}

func (c *cli) doctor() *cobra.Command {
	var asJSON bool
	return jsonFlag(c.command("doctor", "Say what works on this machine", cobra.NoArgs, func(ctx context.Context, a *app.App, _ []string) (err error) {
		var findings []finding
		for _, examine := range examinations {
			findings = append(findings, examine(ctx, a)...)
		}
		for _, f := range findings {
			if f.Status == "fail" {
				err = quiet{tool.Errorf(tool.CodeUnavailable, "%s: %s", f.Name, f.Detail)}
			}
			if !asJSON {
				fmt.Printf("%-4s  %-13s  %s\n", f.Status, f.Name, text.Line(f.Detail))
				for _, note := range f.Notes {
					fmt.Printf("%21s- %s\n", "", text.Line(note))
				}
			}
		}
		if asJSON {
			_ = printJSON(findings) // A closed pipe changes no finding.
		}
		return err
	}), &asJSON)
}

func examineFolders(_ context.Context, a *app.App) []finding {
	config, work := finding{"configuration", "ok", a.File.Path, nil}, finding{"workspace", "ok", a.Workspace, nil}
	if _, err := os.Stat(a.File.Path); err != nil {
		config.Detail = "none, so the defaults hold; it would be " + a.File.Path
	}
	if a.Workspace == "" {
		work.Status, work.Detail = "warn", "none: the home folder and those above it are used only if --workspace names them"
	}
	findings := []finding{config, {"state", "ok", a.DB.Dir(), nil}, {"database", "ok", a.DB.Either("SQLite", "PostgreSQL"), nil}, work}
	if held, _ := os.ReadDir(a.Sandboxes.Held()); len(held) > 0 {
		detail := fmt.Sprintf("%d protected files were taken out of workspaces, and some may be yours; they are in %s", len(held), a.Sandboxes.Held())
		findings = append(findings, finding{"held", "warn", detail, nil})
	}
	return findings
}

// remedies say how to get each level of sandbox.
var remedies = map[guest.Level]string{
	guest.Namespaces: "It needs Linux 5.12, with user namespaces allowed. Docker's default seccomp profile and Ubuntu's AppArmor forbid them.",
	guest.Bubblewrap: "Where only the system's bwrap may make namespaces, as on Ubuntu 24.04, install the bubblewrap package.",
	guest.Landlock:   "It needs Linux 6.2, with landlock among the kernel's security modules.",
}

func examineSandbox(ctx context.Context, a *app.App) []finding {
	f := finding{Name: "sandbox", Status: "fail", Detail: "none can be had, so commands and scripts are refused"}
	for _, t := range a.Sandboxes.Trials(ctx) {
		if t.Err != nil {
			f.Notes = append(f.Notes, strings.TrimSpace(fmt.Sprintf("%s does not work here: %v. %s", t.Level, t.Err, remedies[t.Level])))
			continue
		}
		f.Status, f.Detail, f.Notes = "ok", fmt.Sprintf("%s, with %s", t.Level, t.Means), append(t.Gaps, f.Notes...)
		if len(t.Gaps) > 0 {
			f.Status = "warn"
		}
	}
	if agent, _ := a.Agent(""); a.Gate.Policy().Mode(agent) == policy.Unrestricted {
		return []finding{f, {"mode", "warn", "unrestricted: bash and code_execution run without a sandbox", nil}}
	}
	return []finding{f}
}

// examinePrograms runs each in the sandbox, which may not see all that the host does.
func examinePrograms(ctx context.Context, a *app.App) (findings []finding) {
	spec := a.Sandboxes.Bare()
	spec.Read = a.Sandboxes.Config.Read
	box, err := a.Sandboxes.Start(ctx, spec)
	if err != nil {
		return nil
	}
	defer box.Close()
	for _, program := range []string{run.Bash.Program(), "git", run.Python.Program(), run.Node.Program(), run.Rust.Program()} {
		printed := &sandbox.Capture{Limit: 1024}
		exit, err := box.Run(ctx, sandbox.Command{Args: []string{program, "--version"}, Stdout: printed, Stderr: printed})
		version, _, _ := strings.Cut(printed.String(), "\n")
		f := finding{program, "ok", version, nil}
		if path, missing := exec.LookPath(program); missing != nil {
			f.Status, f.Detail = "warn", "not on PATH"
		} else if err != nil || exit.Code != 0 {
			f.Status, f.Detail = "warn", path+" does not run in the sandbox; list its installation under sandbox.read"
		}
		findings = append(findings, f)
	}
	return findings
}

func examineBackends(ctx context.Context, a *app.App) []finding {
	engine, machines := finding{Name: "engine", Status: "ok"}, finding{Name: "vm", Status: "ok"}
	brief, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if _, err := a.Sandboxes.RunEngine(brief, nil, "ps"); err != nil {
		engine.Status, engine.Detail = "warn", "images cannot be built: "+err.Error()
	} else {
		command, _ := a.Sandboxes.EngineCommand()
		engine.Detail = strings.Join(command, " ")
	}
	if k, err := a.Sandboxes.Kernel(); err != nil {
		machines.Status, machines.Detail = "warn", "not prepared; for virtual machines, run: toolrail sandbox prepare IMAGE"
	} else {
		machines.Detail = "QEMU, with " + k.Accel
	}
	backend := cmp.Or(a.Config.Containers.Backend, a.Sandboxes.BackendForImages(ctx))
	findings := []finding{{"containers", "ok", fmt.Sprintf("their tools run on the %s backend", backend), nil}, engine, machines}
	if a.Config.Sandbox.Kube.GuestImage != "" {
		pods := finding{Name: "kube", Status: "ok", Detail: "the cluster admits sandbox Pods"}
		if err := a.Sandboxes.TryCluster(ctx); err != nil {
			pods.Status, pods.Detail = "fail", err.Error()
		}
		findings = append(findings, pods)
	}
	return findings
}
