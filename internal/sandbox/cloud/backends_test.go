//go:build linux

package cloud_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/cloud"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/source/container"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/boxes"
	"toolrail/tool"
)

type fields = map[string]any

type rig struct {
	*testkit.Rig
	t     *testing.T
	place sandbox.Place
}

func operate[T any](r rig, operation string, args fields) (out T) {
	r.t.Helper()
	testkit.Check(r.t, r.Operate(r.t.Context(), operation, args, &out))
	return out
}

// here adds the rig's backend and image to some fields.
func (r rig) here(f fields) fields {
	f["backend"], f["image"] = r.place.Backend, r.place.Image
	return f
}

func (r rig) launch(template string) cloud.Instance {
	r.t.Helper()
	return operate[cloud.Instance](r, "sandbox_instances.launch", fields{"template_id": template})
}

func (r rig) exec(in cloud.Instance, command string) run.Output {
	r.t.Helper()
	return operate[run.Output](r, "sandbox_instances.exec", fields{"id": in.ID, "command": command})
}

func (r rig) prints(in cloud.Instance, command, want string) {
	r.t.Helper()
	if out := r.exec(in, command); strings.TrimSpace(out.Stdout) != want {
		r.t.Errorf("%s: got %+v, want %q", command, out, want)
	}
}

func site(t *testing.T) (*httptest.Server, *atomic.Int32) {
	hits := new(atomic.Int32)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { hits.Add(1); _, _ = io.WriteString(w, "reached") }))
	t.Cleanup(s.Close)
	return s, hits
}

// TestBackends is the suite that every backend passes.
func TestBackends(t *testing.T) {
	engine := func(start func(testing.TB) []string) func(*testing.T) string {
		return func(t *testing.T) string { return "engine: " + string(testkit.JSON(start(t))) }
	}
	none := func(*testing.T) string { return "" }
	for name, c := range map[string]struct {
		backend  sandbox.Backend
		settings func(*testing.T) string
	}{
		"process": {sandbox.Process, none},
		"image":   {sandbox.Unpacked, none},
		"docker":  {sandbox.Engine, engine(boxes.Docker)},
		"podman":  {sandbox.Engine, engine(boxes.Podman)},
		"qemu":    {sandbox.Machine, func(t *testing.T) string { return "guest: " + boxes.Guest(t) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkBackend(t, c.backend, c.settings(t), boxes.Tar(t, boxes.BusyBox(t, ""), "box"))
		})
	}
}

// checkBackend runs the suite in a BusyBox image. settings is more of the sandbox section.
func checkBackend(t *testing.T, backend sandbox.Backend, settings, image string) {
	listed, _ := site(t)
	place := sandbox.Place{Backend: backend, Image: map[bool]string{true: "box"}[backend != sandbox.Process]}
	r := rig{testkit.New(t, fmt.Sprintf("sandbox: {memory: 64MB, processes: 30, network: [%q], scripts: %s, %s}",
		listed.Listener.Addr(), testkit.JSON(place), settings)), t, place}
	_, err := r.AddImage(t.Context(), container.AddArgs{Ref: image, Name: "box"}, approve, nil)
	testkit.Check(t, err)
	if backend == sandbox.Machine {
		_, err := r.Sandboxes.PrepareMachine(t.Context(), boxes.Kernel(t), "box", func(string) {})
		testkit.Check(t, err)
	}
	operate[cloud.Template](r, "sandbox_templates.create", r.here(fields{
		"name": "t", "runtime": "bash", "source": "echo $WORD | tee prepared", "env": fields{"WORD": "ready"}, "network_enabled": true,
	}))
	in := r.launch("t")
	if in.Status != "running" || in.Stdout != "ready\n" || in.Backend != backend {
		t.Fatalf("got %+v", in)
	}
	r.checkCommands(in)
	r.checkFiles(in)
	r.checkNetwork(in, listed.URL)
	r.checkCaps(in)
	r.checkSnapshots(in)
	r.checkScripts()
}

func (r rig) checkCommands(in cloud.Instance) {
	if out := r.exec(in, "cat prepared; echo oops >&2; exit 3"); out.Stdout != "ready\n" || out.Stderr != "oops\n" || out.ExitCode != 3 {
		r.t.Errorf("got %+v", out)
	}
	r.prints(in, "sleep 600 & echo early", "early")
	r.prints(in, fmt.Sprintf("cat %s %s /proc/1/environ; echo ${PATH:+path}", r.Write("f", "host"), r.Options.Config), "path")
	if r.place.Image != "" {
		r.prints(in, "echo $OF_IMAGE > /etc/changed && cat /etc/changed; id -u", "set\n0")
	}
	other := r.launch("t")
	r.exec(in, "touch mine /tmp/mine")
	r.prints(other, "ls mine /tmp/mine /etc/changed", "")
	if stopped := operate[cloud.Instance](r, "sandbox_instances.stop", fields{"id": other.ID}); stopped.Status != "stopped" || stopped.Stopped == nil {
		r.t.Errorf("got %+v", stopped)
	}
}

func (r rig) checkFiles(in cloud.Instance) {
	content := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	const path = "-a b/$(x)"
	operate[any](r, "sandbox_instances.write", fields{"id": in.ID, "path": path, "content_base64": content})
	if got := operate[cloud.File](r, "sandbox_instances.read", fields{"id": in.ID, "path": path}); !bytes.Equal(got.Base64, content) {
		r.t.Errorf("%d bytes came back", len(got.Base64))
	}
	if err := r.Operate(r.t.Context(), "sandbox_instances.read", fields{"id": in.ID, "path": "absent"}, nil); tool.CodeOf(err) != tool.CodeNotFound {
		r.t.Errorf("got %v", err)
	}
}

func (r rig) checkNetwork(in cloud.Instance, listed string) {
	other, hits := site(r.t)
	r.prints(in, "busybox wget -qO- "+listed+"; busybox wget -Y off -qO- "+listed, "reachedreached")
	r.prints(in, "busybox wget -qO- "+other.URL+"; busybox wget -Y off -qO- "+other.URL, "")
	if hits.Load() != 0 {
		r.t.Error("a private host that is not listed was reached")
	}
}

// Each command is bounded, so that a cap that fails does the machine no harm.
func (r rig) checkCaps(in cloud.Instance) {
	for code, args := range map[tool.Code]fields{
		tool.CodeTimeout:      {"command": "sleep 600", "timeout_secs": 1},
		sandbox.CodeProcesses: {"command": "for i in $(seq 60); do sleep 120 & done; wait"},
		sandbox.CodeMemory:    {"command": "busybox dd if=/dev/zero bs=100M count=1 | sleep 120"},
	} {
		args["id"] = in.ID
		if err := r.Operate(r.t.Context(), "sandbox_instances.exec", args, nil); tool.CodeOf(err) != code {
			r.t.Errorf("%v: got %v", args, err)
		}
		r.prints(in, "echo next", "next")
	}
}

func (r rig) checkSnapshots(in cloud.Instance) {
	r.exec(in, "echo saved > state; busybox httpd -p 8000")
	operate[cloud.Template](r, "sandbox_instances.snapshot", fields{"id": in.ID, "name": "saved"})
	r.prints(in, "echo later > state; cat state", "later")
	one, two := r.launch("saved"), r.launch("saved")
	r.prints(one, "cat state; echo $WORD; echo changed > state", "saved\nready")
	r.prints(two, "cat state", "saved")
	const random = "head -c 16 /dev/urandom | md5sum"
	seconds, _ := strconv.ParseInt(strings.TrimSpace(r.exec(two, "date +%s").Stdout), 10, 64)
	if r.exec(one, random).Stdout == r.exec(two, random).Stdout || time.Since(time.Unix(seconds, 0)).Abs() > time.Minute {
		r.t.Errorf("two restores share their random numbers, or have the time %d", seconds)
	}
	if r.place.Backend == sandbox.Machine {
		r.prints(two, "wget -Y off -qO- localhost:8000/state || wget -Y off -qO- 127.0.0.1:8000/state", "saved")
	}
}

func (r rig) checkScripts() {
	const script = `echo "{\"in\": \"${OF_IMAGE:-host}\"}"`
	want := map[bool]string{true: "host", false: "set"}[r.place.Image == ""]
	operate[any](r, "server_tools.create", r.here(fields{"name": "where", "runtime": "bash", "source": script}))
	for _, result := range []*tool.Result{r.Must("where", nil), r.Must("code_execution", fields{"language": "bash", "code": script})} {
		var got struct{ In string }
		if err := json.Unmarshal([]byte(result.String()), &got); err != nil || got.In != want {
			r.t.Errorf("got %s", result)
		}
	}
}
