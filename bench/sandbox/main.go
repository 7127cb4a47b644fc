// Command sandbox measures bash and module calls through `toolrail mcp`, beside
// sandbox-runtime and Codex. See docs/performance.md.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"toolrail/bench/internal/child"
	"toolrail/bench/internal/measure"
)

//go:embed srt.mjs
var srtDriver string

var (
	binary = flag.String("toolrail", "toolrail", "the toolrail `binary`")
	srt    = flag.String("srt", "", "the `folder` of the @anthropic-ai/sandbox-runtime package")
	codex  = flag.String("codex", "", "Codex's native `binary`")
	rounds = flag.Int("rounds", 21, "how many times to run each")
)

func toolrail(dir, workspace string) *child.Process { return child.Toolrail(*binary, dir, workspace) }

// project makes a repository of some files, ten to a folder.
func project(dir string, files int) string {
	for i := range files {
		child.Write(filepath.Join(dir, fmt.Sprint("p", i/1000), fmt.Sprint("d", i/10%100), fmt.Sprint("f", i, ".go")), "")
	}
	child.Write(filepath.Join(dir, ".env"), "A=1")
	measure.Must(exec.Command("git", "init", "-q", dir).Run())
	return dir
}

func commands(dir string, files int) {
	workspace, t := project(filepath.Join(dir, fmt.Sprint("work", files)), files), new(child.Table)
	var library *child.Process
	if *srt != "" {
		library = child.Start(workspace, nil, "node", "--input-type=module", "-e", srtDriver, *srt)
		defer library.Stop()
		library.Ask("echo ran", "0")
	}
	for range *rounds {
		c := toolrail(dir, workspace)
		echo := func() { c.Call("bash", `{"command":"echo ran"}`, "ran") }
		t.Time("toolrail, first call of a new process", echo)
		for range 20 {
			t.Time("toolrail, warm", echo)
		}
		t.Time("toolrail, first call after a restart", func() { c.Call("bash", `{"command":"echo ran","restart":true}`, "ran") })
		c.Stop()
		c = toolrail(dir, workspace)
		time.Sleep(time.Second) // A model takes longer over its first turn.
		t.Time("toolrail, first call, 1 s after connecting", echo)
		c.Stop()
		t.Time("bash, with no sandbox", func() { measure.Get(exec.Command("bash", "-c", "echo ran").Output()) })
		if library != nil {
			t.Time("sandbox-runtime, as a warm library", func() { library.Ask("echo ran", "0") })
		}
		if *codex != "" {
			cmd := exec.Command(*codex, "sandbox", "--", "bash", "-c", "echo ran")
			cmd.Dir, cmd.Env = workspace, append(os.Environ(), "CODEX_HOME="+filepath.Join(dir, "codex"))
			t.Time("codex sandbox", func() { measure.Get(cmd.Output()) })
		}
	}
	t.Print(fmt.Sprintf("echo, in a workspace of %d files", files))
}

func modules(dir string) {
	child.Write(filepath.Join(dir, "toolrail.yaml"), "registries: [registry.json]")
	child.Write(filepath.Join(dir, "mod.ts"), `export const execute = async (input: { instance: number }) => ({ valid: input.instance > 0 });`)
	child.Write(filepath.Join(dir, "registry.json"), `{"tools":[{"id":"mod","kind":"read","safety_level":"safe","entrypoint":"mod.ts","inputs_schema":{"type":"object"}}]}`)
	c, t := toolrail(dir, project(filepath.Join(dir, "work"), 1)), new(child.Table)
	defer c.Stop()
	const args = `{"schema":{},"instance":1}`
	t.Time("TypeScript tool, first call", func() { c.Call("mod", args, "valid") })
	for range 50 * *rounds {
		t.Time("TypeScript tool, warm", func() { c.Call("mod", args, "valid") })
		t.Time("native tool (schema.validate)", func() { c.Call("schema.validate", args, "valid") })
	}
	t.Print("a trivial tool")
}

func main() {
	flag.Parse()
	*binary = measure.Get(filepath.Abs(measure.Get(exec.LookPath(*binary))))
	dir := measure.Get(os.MkdirTemp(measure.Get(os.UserCacheDir()), "bench")) // Codex refuses a home under /tmp.
	defer os.RemoveAll(dir)
	child.Write(filepath.Join(dir, "toolrail.yaml"), "")
	child.Write(filepath.Join(dir, "codex", "config.toml"), "sandbox_mode = 'workspace-write'\ncheck_for_update_on_startup = false\n[analytics]\nenabled = false\n")
	commands(dir, 100)
	commands(dir, 100_000)
	modules(dir)
}
