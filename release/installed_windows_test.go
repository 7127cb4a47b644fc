package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sys/windows"

	"toolrail/internal/testkit"
)

type args = map[string]string

func TestInstalledTakesEachSpellingOfAPath(t *testing.T) {
	u := newUser(t, "")
	a := u.connect(&mcp.CommandTransport{Command: u.command(installed(t), "mcp")})
	a.call("write", args{"path": `src\deep\a.txt`, "content": "needle\r\n"})
	whole := filepath.Join(u.workspace, `src\deep\a.txt`)
	for _, path := range []string{
		`src/deep/a.txt`, `.\SRC\Deep\A.TXT`, whole, filepath.ToSlash(whole), strings.ToLower(whole), strings.ToUpper(whole), whole[2:],
	} {
		testkit.Contains(t, a.call("read", args{"path": path}), "needle")
		testkit.Contains(t, strings.ToLower(a.call("grep", args{"pattern": "needle", "path": filepath.Dir(path)})), "src/deep/a.txt")
	}
	for _, pattern := range []string{`src/**/*.txt`, `src\**\*.txt`, filepath.Join(u.workspace, `src\deep\*.txt`)} {
		testkit.Contains(t, a.call("glob", args{"pattern": pattern}), "src/deep/a.txt")
	}
	a.call("edit", args{"path": strings.ToLower(whole), "old_string": "needle\n", "new_string": "pin\nthread\n"})
	testkit.Contains(t, read(t, whole), "pin\r\nthread\r\n")
}

func TestInstalledProtectsAFileUnderEachOfItsNames(t *testing.T) {
	u := newUser(t, `policy: {global: {rules: [{filePath: 'private\**', action: deny}, {filePath: frozen.txt, kind: write, action: deny}]}}`)
	for _, name := range []string{`private\plans.txt`, `.git\config`, `.env.production`, `..\outside.txt`} {
		path := filepath.Join(u.workspace, name)
		testkit.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testkit.Check(t, os.WriteFile(path, []byte("hunter2"), 0o644))
	}
	a := u.connect(&mcp.CommandTransport{Command: u.command(installed(t), "mcp")})
	env := filepath.Join(u.workspace, ".env")
	for _, path := range []string{
		".ENV", ".env.", ".env ", ".env::$DATA", strings.ToLower(env), `\\?\` + env, env[:2] + ".env", env[2:], short(t, env+".production"),
		`PRIVATE\plans.txt`, `private.\plans.txt`, strings.ToUpper(filepath.Join(u.workspace, `private\plans.txt`)),
		`..\outside.txt`, `..\state\secret.key`, "NUL", "CON",
	} {
		a.refused("read", args{"path": path})
		if found, err := a.session.CallTool(t.Context(), &mcp.CallToolParams{Name: "grep", Arguments: args{"pattern": "hunter.", "path": path}}); err != nil ||
			strings.Contains(string(testkit.JSON(found)), "hunter2") {
			t.Errorf("grep in %s: %s, %v", path, testkit.JSON(found), err)
		}
	}
	for _, path := range []string{
		`.GIT\Hooks\pre-commit`, `.git.\hooks\pre-commit`, `.git\config `, `.git\config:stream`, filepath.Join(short(t, filepath.Join(u.workspace, ".git")), "config"),
		"FROZEN.TXT", "frozen.txt.", `..\toolrail.yaml`, `.claude.\settings.json`, "nul", `made\aux`, `made\.claude.\settings.json`,
	} {
		a.refused("write", args{"path": path, "content": "x"})
	}
	for _, name := range []string{".claude", `made\.claude`, `.git\hooks`, "frozen.txt"} {
		if _, err := os.Stat(filepath.Join(u.workspace, name)); err == nil {
			t.Errorf("a refused write made %s", name)
		}
	}
	if found := a.call("grep", args{"pattern": "hunter."}); strings.Contains(found, "private") || strings.Contains(found, ".env") {
		t.Errorf("grep found: %s", found)
	}
}

func TestInstalledHidesItsStateInAWorkspaceAroundIt(t *testing.T) {
	u := newUser(t, "")
	around := filepath.Dir(u.workspace)
	u.env = append(u.env, "TOOLRAIL_HOME="+short(t, around)+`\state`, "TOOLRAIL_CONFIG="+short(t, around+`\toolrail.yaml`))
	a := u.connect(&mcp.CommandTransport{Command: u.command(installed(t), "mcp", "--workspace", strings.ToLower(around))})
	for _, path := range []string{`state\changes`, `STATE\changes`, "Toolrail.YAML", short(t, around+`\toolrail.yaml`)} {
		testkit.Contains(t, a.refused("read", args{"path": path}), "own state")
	}
}

func TestInstalledFollowsAClientsRoot(t *testing.T) {
	u, project := newUser(t, ""), t.TempDir()
	uri := "file:///" + strings.ToLower(project[:1]) + "%3A" + filepath.ToSlash(project[2:])            // As VS Code writes it.
	a := u.connect(&mcp.CommandTransport{Command: u.command(installed(t), "mcp")}, &mcp.Root{URI: uri}) //nolint:staticcheck // Clients still send roots.
	a.call("write", args{"path": "a.txt", "content": "here"})
	testkit.Contains(t, read(t, project, "a.txt"), "here")
}

// short returns a path's 8.3 form.
func short(t *testing.T, path string) string {
	buf := make([]uint16, windows.MAX_PATH)
	_, err := windows.GetShortPathName(windows.StringToUTF16Ptr(path), &buf[0], uint32(len(buf)))
	testkit.Check(t, err)
	return windows.UTF16ToString(buf)
}
