package main

import (
	"bufio"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"toolrail/internal/proc"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/mock"
	"toolrail/internal/wire"
)

var installedFlag = flag.String("installed", "", "the absolute `path` of an installed toolrail to try")

func TestMain(m *testing.M) {
	mock.Main()
	m.Run()
}

func installed(t *testing.T) string {
	if *installedFlag == "" {
		t.Skip("this test tries an installed toolrail: pass -installed PATH")
	}
	return *installedFlag
}

func TestInstalledDoesTheMainJob(t *testing.T) { mainJob(t, installed(t)) }

// mainJob uses a program as a new user would, with the official SDK for the agent.
func mainJob(t *testing.T, program string) {
	u := newUser(t, "mcpServers: {mock: {"+mock.New(t, mock.Script{Tools: []string{"echo"}}).Entry()+"}}\n"+
		"policy: {global: {rules: [{filePath: 'migrations/**', kind: write, action: ask}]}}")
	testkit.Contains(t, u.must(program, "version"), "toolrail "+wire.Version, runtime.GOOS+"/"+runtime.GOARCH)
	for i, agent := range []*agent{u.serve(program), u.connect(&mcp.CommandTransport{Command: u.command(program, "mcp", "--agent", "local")})} {
		agent.call("write", `{"path": "src/a.txt", "content": "one\n"}`)
		agent.call("edit", `{"path": "src/a.txt", "old_string": "one", "new_string": "two"}`)
		testkit.Contains(t, agent.call("read", `{"path": "src/a.txt"}`), "two")
		testkit.Contains(t, agent.call("glob", `{"pattern": "**/*.txt"}`), "src/a.txt")
		testkit.Contains(t, agent.call("grep", `{"pattern": "tw."}`), "src/a.txt")
		testkit.Contains(t, agent.call("mock__echo", `{"text": "there and back"}`), "there and back")
		testkit.Contains(t, agent.refused("read", `{"path": ".env"}`), "protect.envFiles")
		if runtime.GOOS == "windows" {
			testkit.Contains(t, agent.refused("bash", `{"command": "ls"}`), "WSL")
		} else if printed := agent.call("bash", `{"command": "cat .env ../toolrail.yaml src/a.txt; true"}`); !strings.Contains(printed, "two") ||
			strings.Contains(printed, "hunter2") || strings.Contains(printed, "mcpServers") {
			t.Errorf("the shell is not as confined as it should be: %s", printed)
		}

		name := "migrations/" + string(rune('1'+i)) + ".sql"
		migrate := `{"path": "` + name + `", "content": "DROP TABLE users;"}`
		id := regexp.MustCompile(`apr_\w+`).FindString(agent.refused("write", migrate))
		testkit.Contains(t, u.must(program, "__complete", "approve", ""), id)
		u.must(program, "approve", id, "--yes")
		agent.call("write", migrate)
		testkit.Contains(t, read(t, u.workspace, name), "DROP TABLE")
	}
	testkit.Contains(t, u.must(program, "__complete", "call", "gr"), "grep\t")
	testkit.Contains(t, u.must(program, "__complete", "call", "grep", "pat"), "pattern=")
	testkit.Contains(t, u.must(program, "audit", "--json"), `"tool":"mock__echo"`, `"outcome":"denied"`)
	u.must(program, "audit", "verify")
}

// A user has a project, a configuration and a state directory.
type user struct {
	t         *testing.T
	workspace string
	env       []string
}

func newUser(t *testing.T, config string) *user {
	opts := testkit.Options(t, config)
	testkit.Check(t, os.WriteFile(filepath.Join(opts.Workspace, ".env"), []byte("PASSWORD=hunter2\n"), 0o600))
	return &user{t, opts.Workspace, append(os.Environ(), "TOOLRAIL_HOME="+opts.Home, "TOOLRAIL_CONFIG="+opts.Config)}
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.workspace, u.env
	return cmd
}

func (u *user) must(program string, args ...string) string {
	u.t.Helper()
	out, err := u.command(program, args...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (u *user) serve(program string) *agent {
	token := regexp.MustCompile(`\S+`).FindString(u.must(program, "token", "create", "remote"))
	cmd := u.command(program, "serve", "--listen", "127.0.0.1:0")
	out, err := cmd.StdoutPipe()
	testkit.Check(u.t, err)
	cmd.Stderr = u.t.Output()
	server, err := proc.Start(cmd)
	testkit.Check(u.t, err)
	u.t.Cleanup(func() { server.Stop(2 * time.Second) })
	first, err := bufio.NewReader(out).ReadString('\n')
	testkit.Check(u.t, err)
	return u.connect(&mcp.StreamableClientTransport{
		Endpoint:   regexp.MustCompile(`http://\S+`).FindString(first) + "/mcp/server",
		HTTPClient: &http.Client{Transport: &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}},
	})
}

type agent struct {
	t       *testing.T
	session *mcp.ClientSession
}

func (u *user) connect(transport mcp.Transport, roots ...*mcp.Root) *agent { //nolint:staticcheck // Clients still send roots.
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	client.AddRoots(roots...) //nolint:staticcheck // As above.
	session, err := client.Connect(u.t.Context(), transport, nil)
	testkit.Check(u.t, err)
	u.t.Cleanup(func() { session.Close() })
	return &agent{u.t, session}
}

func (a *agent) call(name string, args any) string {
	a.t.Helper()
	return a.try(name, args, false)
}

func (a *agent) refused(name string, args any) string {
	a.t.Helper()
	return a.try(name, args, true)
}

func (a *agent) try(name string, args any, refused bool) string {
	a.t.Helper()
	raw := wire.Raw(testkit.JSON(args))
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: name, Arguments: raw})
	testkit.Check(a.t, err)
	said := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != refused {
		a.t.Errorf("%s %s: refused is %t: %s", name, raw, result.IsError, said)
	}
	return said
}
