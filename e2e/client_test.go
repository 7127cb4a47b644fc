package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/store"
	"toolrail/internal/testkit"
	"toolrail/internal/wire"
)

func TestOfficialClientWorksThroughEitherDoor(t *testing.T) {
	for _, door := range []string{"stdio", "http"} {
		t.Run(door, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, fmt.Sprintf(`
mcpServers:
  everything: {command: node, args: [%q], deferred: false}
  files: {command: node, args: [%q, "${env:PROJECT}"], deferred: false}
policy:
  global:
    rules:
      - {filePath: "migrations/**", kind: write, action: ask}
`, npmProgram(t, "server-everything"), npmProgram(t, "server-filesystem")))
			m.env = append(m.env, "PROJECT="+m.workspace)
			testkit.Check(t, os.CopyFS(m.workspace, os.DirFS("../tool")))
			testkit.Check(t, os.WriteFile(m.workspace+"/.env", []byte("KEY=made-up-marker\n"), 0o600))
			testkit.Check(t, os.WriteFile(m.workspace+"/long.txt", []byte(strings.Repeat("a line\n", 50_000)), 0o600))
			m.run("toolrail", "servers") // On a busy machine, a first list would not wait for them.

			args := []string{here(t, "client.test.mjs")}
			if door == "http" {
				token := m.run("toolrail", "token", "create", "agent")
				url, _ := m.serve()
				args = append(args, url+"/mcp/server", token)
			}
			m.run("node", args...)
			checkAuditShowsTampering(t, m)
		})
	}
}

func checkAuditShowsTampering(t *testing.T, m *machine) {
	if ran := m.run("toolrail", "audit", "--json", "--tool", "write", "--outcome", "ok"); strings.Count(ran, "DROP TABLE") != 1 {
		t.Errorf("the approved call is on record as:\n%s", ran)
	}
	testkit.Contains(t, m.run("toolrail", "audit", "verify"), "verifies")
	db, err := store.Open(t.Context(), filepath.Join(m.workspace, "..", "state"))
	testkit.Check(t, err)
	defer db.Close()
	_, err = db.Exec(`UPDATE audit_blocks SET records = replace(records, '"outcome":"denied"', '"outcome":"ok"')`)
	testkit.Check(t, err)
	if out, err := m.command("toolrail", "audit", "verify").CombinedOutput(); err == nil || !strings.Contains(string(out), "was changed") {
		t.Errorf("after an edit: %v: %s", err, out)
	}
}

func TestImportedServersAreFoundAndCalled(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "limits: {listedTools: 16}\n")
	file := filepath.Join(m.home, ".cursor", "mcp.json")
	testkit.Check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	testkit.Check(t, os.WriteFile(file, fmt.Appendf(nil, `{
  // My servers.
  "mcpServers": {
    "everything": {"command": "node", "args": [%q], "env": {"DEMO_API_KEY": "made-up-key-123"}},
    "filesystem": {"command": "node", "args": [%q, %q]},
    "memory": {"command": "node", "args": [%q], "env": {"MEMORY_FILE_PATH": "${userHome}/memory.jsonl"}},
  }
}`, npmProgram(t, "server-everything"), npmProgram(t, "server-filesystem"), m.workspace, npmProgram(t, "server-memory")), 0o600))
	m.run("toolrail", "import", "cursor")
	m.run("toolrail", "servers")

	// Start Toolrail as the client would: by its entry, with none of this shell's settings.
	content, _ := os.ReadFile(file)
	var entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	_, line, _ := strings.Cut(string(content), `"toolrail": `)
	line, _, _ = strings.Cut(line, "\n")
	testkit.Check(t, wire.Decode(wire.Raw(strings.TrimSuffix(line, ",")), &entry))
	cmd := m.command(entry.Command, entry.Args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.home, "TOOLRAIL_HOME=" + entry.Env["TOOLRAIL_HOME"]}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "cursor"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	testkit.Check(t, err)
	defer session.Close()
	call := func(name string, args any) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: args})
		testkit.Check(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}

	list, err := session.ListTools(t.Context(), nil)
	testkit.Check(t, err)
	listed := string(testkit.JSON(list))
	hit, _ := wire.Split(wire.Items(wire.Raw(call("tool_search", map[string]string{"query": "what is the sum of two numbers?"})))[0])
	if testkit.Contains(t, listed, "everything, filesystem, memory"); strings.Contains(listed, hit.Text("name")) || strings.Contains(string(content), "made-up-key") {
		t.Errorf("%s is not deferred, or the key is still in:\n%s", hit.Text("name"), content)
	}
	testkit.Contains(t, call("tool_call", map[string]any{"name": hit.Text("name"), "arguments": map[string]int{"a": 40, "b": 2}}), "42")
	testkit.Contains(t, call("everything__get-env", nil), `"DEMO_API_KEY": "[redacted secret]"`)
	testkit.Contains(t, m.run("toolrail", "audit", "--agent", "cursor"), "everything__get-sum")
}
