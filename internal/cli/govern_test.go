package cli_test

import (
	"bufio"
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolrail/internal/app"
	"toolrail/internal/cli"
	"toolrail/internal/testkit"
)

// An operator runs the command, each time as a process of its own.
type operator struct {
	*testing.T
	opts app.Options
}

// TestOperatorsProcess is the command itself, when an operator starts it.
func TestOperatorsProcess(t *testing.T) {
	if words, started := os.LookupEnv("OPERATOR_WORDS"); started {
		os.Args = append([]string{"toolrail"}, strings.Split(words, " ")...)
		os.Exit(cli.Main())
	}
	operator{t, testkit.Options(t, "")}.run(0, "policy check", "is valid")
}

func (o operator) command(words string) *exec.Cmd {
	self, err := os.Executable()
	testkit.Check(o, err)
	cmd := exec.CommandContext(o.Context(), self, "-test.run=^TestOperatorsProcess$")
	cmd.Dir, cmd.Env = o.opts.Workspace, append(os.Environ(), "OPERATOR_WORDS="+words, "TOOLRAIL_HOME="+o.opts.Home, "TOOLRAIL_CONFIG="+o.opts.Config)
	return cmd
}

func (o operator) run(exit int, words string, prints ...string) string {
	o.Helper()
	cmd := o.command(words)
	out, _ := cmd.CombinedOutput()
	if testkit.Contains(o, string(out), prints...); cmd.ProcessState.ExitCode() != exit {
		o.Errorf("%s: exit %d, want %d:\n%s", words, cmd.ProcessState.ExitCode(), exit, out)
	}
	return string(out)
}

// awaits starts a command that keeps running, and reads until a line holds some text.
func (o operator) awaits(words, text string) (read string) {
	cmd := o.command(words)
	out, err := cmd.StdoutPipe()
	testkit.Check(o, err)
	testkit.Check(o, cmd.Start())
	o.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(out); !strings.Contains(read, text) && lines.Scan(); {
		read += lines.Text() + "\n"
	}
	testkit.Contains(o, read, text)
	return read
}

func (o operator) save(name, content string) {
	testkit.Check(o, os.WriteFile(filepath.Join(o.opts.Workspace, name), []byte(content), 0o600))
}

const teamPolicy = `policy:
  global:
    rules:
      - {filePath: "db/**", kind: write, action: ask, reason: schema}
  departments:
    support: {allowedActions: [read]}
`

func TestPolicyCommands(t *testing.T) {
	o := operator{t, testkit.Options(t, teamPolicy)}
	o.run(0, "policy check", "Rules: 1", "departments: 1")
	o.save("wide.yaml", "policy:\n  global: {mode: unrestricted}\n")
	o.run(1, "policy check wide.yaml", "wide.yaml:2", "wider")
	o.run(0, "policy explain write path=db/a content=x", "Decision  ask", "policy.global.rules[0] ("+o.opts.Config+":4)", "schema")
	o.run(0, "token create triage --department support")
	o.run(0, "policy explain glob pattern=* --agent triage", "deny", "support.allowedActions", ":6)", "over HTTP")
	o.run(1, "policy explain nothing", "Unknown tool")

	const passing = "\uFEFFtests:\r\n  - {tool: write, args: {path: db/a, content: x}, expect: ask, rule: \"policy.global.rules[0]\"}\r\n  - {tool: read, args: {path: a}, remote: true, expect: deny}\r\n"
	o.save("good.yaml", passing)
	o.run(0, "policy test good.yaml", "All 2")
	o.save("bad.yaml", passing+"  - {name: env files, tool: read, args: {path: .env}, expect: allow}\n")
	o.run(1, "policy test bad.yaml", "bad.yaml:4: env files: expected allow, got deny by protect.envFiles", "1 of 3")

	o.run(0, "call write path=notes content=x")
	o.run(4, "call write path=db/a content=x")
	o.run(0, "policy test --replay", "0 of 2")
	o.save("new.yaml", "policy: {global: {rules: [{filePath: notes, action: deny}]}}")
	o.run(1, "policy test --replay new.yaml", "allow -> deny", "ask -> allow", "2 of 2")
}

func TestApprovalCommands(t *testing.T) {
	o := operator{t, testkit.Options(t, teamPolicy)}
	const call = "call write path=db/\x1b[2J\u202e content=x"
	id := regexp.MustCompile(`apr_\w+`).FindString(o.run(4, call))
	shown := o.run(0, "approvals", id) + o.run(1, "approve "+id, "still waits") + o.awaits("approvals --watch", "Changes") + o.run(0, "audit")
	if strings.ContainsAny(shown, "\x1b\u202e") {
		t.Errorf("an agent's control codes reach the terminal: %q", shown)
	}
	o.run(0, "approve "+id+" --always --yes --reason fine")
	o.run(0, call)
	o.run(0, "grants revoke "+regexp.MustCompile(`grt_\w+`).FindString(o.run(0, "grants")))
	o.run(4, call)

	o.run(0, "agent pause default")
	o.run(3, "call glob pattern=*", "paused")
	o.run(0, "agent list", "paused")
	o.run(0, "agent resume default")
	o.run(0, "call glob pattern=*")
	o.awaits("serve --listen 127.0.0.1:0", "/#signin=trail_")
}

func TestAuditCommands(t *testing.T) {
	o := operator{t, testkit.Options(t, "")}
	o.run(0, "call write path=a content=personal --agent one")
	o.run(1, "call =1+1 --agent two")
	o.save("kept", o.run(0, "audit checkpoint"))
	rows, err := csv.NewReader(strings.NewReader(o.run(0, "audit --csv --since 1h --agent two"))).ReadAll()
	if err != nil || len(rows) != 2 || rows[1][5] != "'=1+1" {
		t.Errorf("got %q, %v", rows, err)
	}
	o.run(2, "audit --since 5", "is not a time")
	o.run(1, "audit erase --agent one", "nothing was erased")
	o.run(0, "audit erase --agent one --yes", "of 2 records")
	if out := o.run(0, "audit --json", `"erased":true`); strings.Contains(out, "personal") {
		t.Errorf("it is still there: %s", out)
	}
	o.run(0, "audit verify --checkpoints kept", "2 of them with their bodies erased", "1 of 1 checkpoints")
	_, err = testkit.Open(t, o.opts).DB.Exec(`DELETE FROM audit_blocks; DELETE FROM audit_index; UPDATE audit_head SET block = 0, seal = '', proof = ''`)
	testkit.Check(t, err)
	o.run(0, "audit verify") // By itself, an emptied audit looks whole.
	o.run(1, "audit verify --checkpoints kept", "does not verify")
}

func TestWhatMatchesNothingIsPointedOut(t *testing.T) {
	o := operator{t, testkit.Options(t, `policy:
  global:
    requiresHumanApproval: [shell.run, "web_*", wirte]
    rules:
      - {tool: Bash, action: deny}
      - {filePath: "/migrations/**", action: ask}
      - {filePath: "/dev/**", action: ask}
`)}
	out := o.run(0, "policy check", `:3: policy.global.requiresHumanApproval[2]: no tool here is named "wirte"; did you mean "write"?`,
		`:5: policy.global.rules[0].tool: no tool here is named "Bash"; did you mean "bash"?`, `write "./migrations/**"`)
	if strings.Count(out, "warning:") != 3 {
		t.Errorf("want three warnings:\n%s", out)
	}
	o.run(0, "token create triage --org acme")
	o.run(0, "agent pause triage", `no agent named "triage" has a token or has called in the organization "default"`)
	if out := o.run(0, "agent pause triage --org acme"); out != "" {
		t.Errorf("got %q", out)
	}
}
