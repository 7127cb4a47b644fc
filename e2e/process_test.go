package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
)

func TestFirstServePrintsACurlLineThatWorks(t *testing.T) {
	t.Parallel()
	testkit.Need(t, "curl")
	m := newMachine(t, "")
	m.run("toolrail", "call", "write", "path=hello.txt", "content=")
	url, greeting := m.serve()
	line := ""
	for !strings.Contains(line, "curl ") {
		var err error
		line, err = greeting.ReadString('\n')
		testkit.Check(t, err)
	}
	testkit.Contains(t, m.run("sh", "-c", line), `"success":true`, "hello.txt")

	m.env = append(m.env, "TOOLRAIL_TOKEN="+m.run("toolrail", "token", "create", "remote"))
	testkit.Contains(t, m.run("toolrail", "call", "glob", "pattern=*", "limit=1", "--server", url), "hello.txt")
	m.run("toolrail", "token", "revoke", "remote")
	if out, _ := m.command("toolrail", "call", "glob", "pattern=*", "--server", url).CombinedOutput(); !strings.Contains(string(out), "Unauthorized") {
		t.Errorf("with a revoked token: %s", out)
	}
}

func TestKilledToolrailLeavesNoChildAndNoUnrecordedCall(t *testing.T) {
	if t.Parallel(); runtime.GOOS != "linux" {
		t.Skip("it finds processes in /proc")
	}
	server := mock.New(t, mock.Script{Tools: []string{"t"}, Stubborn: true})
	m := newMachine(t, fmt.Sprintf(`mcpServers: {m: {command: sh, args: [-c, "%s; true"]}}`, server.Command()))
	cmd := m.command("toolrail", "call", "m.t", "do=sleep", "count=30000")
	testkit.Check(t, cmd.Start())
	testkit.Eventually(t, "the call arrives", func() bool { return len(server.Log("sleep")) == 1 })
	testkit.Check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	testkit.Eventually(t, "the server is gone", func() bool { return server.Alive() == 0 })
	testkit.Eventually(t, "the call is unknown", func() bool { return strings.Contains(m.run("toolrail", "audit", "--outcome", "unknown"), "m__t") })
	testkit.Contains(t, m.run("toolrail", "audit", "verify"), "verifies")
}
