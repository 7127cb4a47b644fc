// Command container measures container tools through `toolrail mcp`, beside
// docker run and podman run, and a virtual machine's boot beside its restore. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolrail/bench/internal/child"
	"toolrail/bench/internal/measure"
	"toolrail/internal/wire"
)

var (
	binary = flag.String("toolrail", "toolrail", "the toolrail `binary`")
	image  = flag.String("image", "", "a tar `file` of an image that has sh")
	docker = flag.String("docker", "", "Docker's `command`, with its options")
	podman = flag.String("podman", "", "Podman's `command`, with its options")
	kernel = flag.String("kernel", "", "a vmlinuz `file`, to measure virtual machines")
	kube   = flag.String("kube", "", "Toolrail's own `image`, to measure Pods in place of the rest")
	rounds = flag.Int("rounds", 11, "how many times to run each")
)

const (
	script   = `echo "hello $WHO"`
	manifest = `{"name": "box", "tools": [{"name": "hello", "description": "Greets", "parameters": [{"name": "who"}], "entrypoint": %q, "timeoutSeconds": 30, "network": "none"}]}`
	// pause stands for a model's turn, in which the next sandbox starts.
	pause = time.Second
)

func output(env []string, args ...string) string {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		measure.Must(fmt.Errorf("%v: %w: %s", args, err, out))
	}
	return string(out)
}

// setUp makes a Toolrail that has the image, and returns a way to run its command line.
func setUp(dir, config string) func(args ...string) {
	child.Write(filepath.Join(dir, "toolrail.yaml"), config)
	child.Write(filepath.Join(dir, "manifest.json"), fmt.Sprintf(manifest, script))
	run := func(args ...string) {
		output([]string{"TOOLRAIL_HOME=" + filepath.Join(dir, "state"), "TOOLRAIL_CONFIG=" + filepath.Join(dir, "toolrail.yaml")}, append([]string{*binary}, args...)...)
	}
	run("image", "add", *image, "--yes", "--manifest", filepath.Join(dir, "manifest.json"))
	return run
}

func tools(dir string) {
	var t child.Table
	var steps []func()
	add := func(name, config string) *child.Process {
		setUp(filepath.Join(dir, name), config)
		p := child.Toolrail(*binary, filepath.Join(dir, name), dir)
		call := func() { p.Call("hello", `{"who":"you"}`, "hello you") }
		call()
		steps = append(steps, func() {
			t.Time("toolrail on "+name, call)
			t.Time("toolrail on "+name+", at once after another", call)
		})
		return p
	}
	defer add("no daemon", "containers: {backend: image}").Stop()
	for _, e := range [][2]string{{"docker", *docker}, {"podman", *podman}} {
		name, engine := e[0], strings.Fields(e[1])
		if len(engine) == 0 {
			continue
		}
		loaded := strings.Fields(output(nil, slices.Concat(engine, []string{"load", "--quiet", "--input", *image})...))
		run := slices.Concat(engine, []string{"run", "--rm", "--network", "none", "--env", "WHO=you", "--entrypoint", "/bin/sh", loaded[len(loaded)-1], "-c", script})
		steps = append(steps, func() { t.Time(name+" run --rm", func() { output(nil, run...) }) })
		defer add(name, fmt.Sprintf("containers: {backend: engine}\nsandbox: {engine: %s}", wire.Encode(engine))).Stop()
	}
	for range *rounds {
		for _, step := range steps {
			time.Sleep(pause)
			step()
		}
	}
	t.Print("a container tool")
}

func machines(dir string) {
	run := setUp(dir, "")
	run("sandbox", "prepare", "box", "--kernel", *kernel)
	run("sandbox", "template", "add", "name=vm", "runtime=bash", "backend=vm", "image=box", "agents=true")
	p, t := child.Toolrail(*binary, dir, dir), new(child.Table)
	defer p.Stop()
	for range *rounds {
		measure.Must(os.RemoveAll(filepath.Join(dir, "state", "sandbox", "machines")))
		for _, name := range []string{"launch: boot, and save for the next", "launch: restore"} {
			var id string
			t.Time(name, func() {
				id = regexp.MustCompile(`sbi_\w+`).FindString(p.Call("sandbox", `{"action":"launch","template":"vm"}`, "running"))
			})
			t.Time("a first command", func() { p.Call("sandbox", `{"action":"exec","command":"echo ran","id":"`+id+`"}`, "ran") })
			if strings.Contains(name, "boot") {
				save := measure.Time(func() {
					p.Call("sandbox", fmt.Sprintf(`{"action":"snapshot","name":"saved","id":%q}`, id), "saved")
				})
				t.Add("a snapshot, which is that save alone", save)
				run("sandbox", "template", "rm", "saved")
			}
			p.Call("sandbox", `{"action":"stop","id":"`+id+`"}`, "stopped")
		}
	}
	t.Print("a virtual machine")
}

func main() {
	flag.Parse()
	*binary = measure.Get(filepath.Abs(measure.Get(exec.LookPath(*binary))))
	dir := measure.Get(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	if *kube != "" {
		pods(dir, *kube)
	} else if tools(dir); *kernel != "" {
		machines(filepath.Join(dir, "vm"))
	}
}
