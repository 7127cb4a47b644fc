//go:build linux && kubernetes

package cloud_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"toolrail/internal/sandbox"
	"toolrail/internal/sandbox/cloud"
	"toolrail/internal/source/container"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/boxes"
	"toolrail/tool"
)

// A cluster is a namespace, and a registry that holds a BusyBox image.
type cluster struct {
	t                *testing.T
	namespace, image string
}

func newCluster(t *testing.T) cluster {
	return cluster{t, boxes.Namespace(t), boxes.Registry(t)("box", boxes.BusyBox(t, ""))}
}

// settings returns the kube section, with more.
func (c cluster) settings(more string) string {
	return fmt.Sprintf("kube: {guestImage: %q, namespace: %s, images: [%q], %s}", boxes.ToolrailImage, c.namespace, c.image, more)
}

// open starts a Toolrail whose scripts, and whose template t, run as Pods.
func (c cluster) open(kube, section string) rig {
	r := rig{testkit.New(c.t, fmt.Sprintf("sandbox: {scripts: {image: %q}, %s, %s}", c.image, c.settings(kube), section)), c.t, sandbox.Place{Backend: sandbox.Kube, Image: c.image}}
	operate[any](r, "sandbox_templates.create", r.here(fields{"name": "t", "runtime": "bash", "env": fields{"WORD": "made-up-marker"}}))
	return r
}

func (c cluster) kubectl(args ...string) string {
	c.t.Helper()
	return boxes.Kubectl(c.t, "", append([]string{"--namespace", c.namespace}, args...)...)
}

func (c cluster) pods(phase string) []string {
	return strings.Fields(c.kubectl("get", "pods", "--field-selector=status.phase="+phase, "--output=jsonpath={.items[*].metadata.name}"))
}

func (c cluster) awaitPods(phase string, n int) {
	c.t.Helper()
	boxes.Await(c.t, fmt.Sprint(n, " Pods are ", phase), func() bool { return len(c.pods(phase)) == n })
}

func (c cluster) awaitNone() {
	c.t.Helper()
	boxes.Await(c.t, "no Pod is left", func() bool { return c.kubectl("get", "pods", "--output=name") == "" })
}

func (r rig) podOf(in cloud.Instance) string { return strings.TrimSpace(r.exec(in, "hostname").Stdout) }

func (r rig) launchFails(parts ...string) {
	r.t.Helper()
	err := r.Operate(r.t.Context(), "sandbox_instances.launch", fields{"template_id": "t"}, nil)
	if tool.CodeOf(err) != tool.CodeUnavailable {
		r.t.Fatalf("got %v", err)
	}
	testkit.Contains(r.t, err.Error(), parts...)
}

func TestKubernetesPassesTheSuite(t *testing.T) {
	c := newCluster(t)
	t.Run("suite", func(t *testing.T) { checkBackend(t, sandbox.Kube, c.settings(""), c.image) })
	c.awaitNone()
}

func TestKubernetesRuntimeClass(t *testing.T) {
	c := newCluster(t)
	boxes.Kubectl(t, `{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "second"}, "handler": "second"}`, "apply", "--filename=-")
	c.open("runtimeClassName: absent", "").launchFails(`RuntimeClass "absent" not found`)
	r := c.open("runtimeClassName: second, warm: 0", "")
	id := c.kubectl("get", "pod", r.podOf(r.launch("t")), "--output=jsonpath={.status.containerStatuses[0].containerID}")
	_, err := os.Stat("/run/second/k8s.io/" + strings.TrimPrefix(id, "containerd://")) // Where only that handler keeps its containers.
	testkit.Check(t, err)
}

// These are the checks of the process backend's suite that need no workspace.
func TestKubernetesRunsCommands(t *testing.T) {
	c := newCluster(t)
	r := c.open("warm: 0", "memory: 64MB, processes: 40")
	in := r.launch("t")
	if out := r.exec(in, "kill -SEGV $$"); out.ExitCode != 139 {
		t.Errorf("a signal gave %+v", out)
	}
	r.prints(in, `cat; printf 'a\377b'`, "a\uFFFDb")
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() { r.prints(in, fmt.Sprint("echo ", i), fmt.Sprint(i)) })
	}
	calls.Wait()
	r.exec(in, "kill 1; kill -9 -1")
	r.prints(in, "unshare -U echo escaped; cat /proc/1/environ; echo next", "next")
	for command, code := range map[string]tool.Code{
		"yes | head -c 200000000": tool.CodeTooLarge,
		"f() { if [ $1 -lt 8 ]; then f $(($1+1)) | f $(($1+1)) & fi; sleep 20; }; f 1": sandbox.CodeProcesses,
	} {
		if err := r.Operate(t.Context(), "sandbox_instances.exec", fields{"id": in.ID, "command": command}, nil); tool.CodeOf(err) != code {
			t.Errorf("%s: got %v", command, err)
		}
		r.prints(in, "echo next", "next")
	}

	spec := r.Sandboxes.Bare()
	spec.Place = r.place
	box, err := r.Sandboxes.Start(t.Context(), spec)
	testkit.Check(t, err)
	_, err = box.Run(t.Context(), sandbox.Command{Args: []string{"sh", "-c", "head -c 5000000 /dev/zero > large; busybox httpd -p 3000"}})
	testkit.Check(t, err)
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return box.Dial(ctx, 3000) }}}
	resp, err := client.Get("http://localhost:3000/large")
	testkit.Check(t, err)
	defer resp.Body.Close()
	if n, _ := io.Copy(io.Discard, resp.Body); n != 5_000_000 {
		t.Errorf("%d bytes came from a server in the Pod", n)
	}
}

func TestKubernetesPodsAreLockedDown(t *testing.T) {
	c := newCluster(t)
	c.kubectl("create", "service", "clusterip", "linked", "--tcp=80")
	r := c.open("warm: 0, cpu: 500m, labels: {team: tools}, context: test, kubeconfig: "+os.Getenv("KUBECONFIG"), "memory: 256MB")
	in := r.launch("t")
	pod := r.podOf(in)
	r.prints(in, "echo $WORD; ls /var/run/secrets; env | grep -e KUBERNETES -e LINKED; touch /.toolrail/new && echo written", "made-up-marker")
	r.prints(in, "awk '/^(CapEff|NoNewPrivs|Seccomp):/ { print $2 }' /proc/self/status", "000000000000000b\n1\n2")
	r.prints(in, "cd /sys/fs/cgroup; cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us || { cat memory.max; cut -d' ' -f1 cpu.max; }", "536870912\n50000")
	if got := c.kubectl("get", "pods", "--selector=team=tools", "--output=jsonpath={.items[*].metadata.name}"); got != pod {
		t.Errorf("the labelled Pods are %q", got)
	}
	if seen := c.kubectl("logs", pod, "--all-containers") + c.kubectl("get", "pod", pod, "--output=json"); strings.Contains(seen, "made-up-marker") {
		t.Errorf("the cluster has a variable or an output: %s", seen)
	}
}

func TestKubernetesPodsCutTheirNetwork(t *testing.T) {
	listener, err := net.Listen("tcp", boxes.NodeAddress(t)+":0")
	testkit.Check(t, err)
	defer listener.Close()
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "reached") })) //nolint:errcheck // It ends with the test.
	fetch := fmt.Sprintf("ip link set eth0 up; wget -Y off -qO- http://%s", listener.Addr())

	c := newCluster(t)
	r := c.open("warm: 0", "")
	r.prints(r.launch("t"), fetch, "")

	c.kubectl("label", "namespace", c.namespace, "pod-security.kubernetes.io/enforce=baseline")
	r.launchFails("NET_ADMIN", "sandbox.kube.network")
	r = c.open("warm: 0, network: policy", "")
	r.prints(r.launch("t"), fetch, "reached") // This cluster enforces no policy, so that shows what the cut prevents.
}

func TestKubernetesPool(t *testing.T) {
	c := newCluster(t)
	r := c.open("", "")
	r.Serving(t.Context())
	c.awaitPods("Running", 2)
	warm := c.pods("Running")
	used := r.podOf(r.launch("t"))
	if !slices.Contains(warm, used) {
		t.Errorf("%s is not among the warm Pods %v", used, warm)
	}
	c.awaitPods("Running", 3)

	c.kubectl("delete", "pods", "--all")
	var names sync.Map
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() {
			result, err := r.Call("code_execution", fields{"language": "bash", "code": "hostname"})
			if _, shared := names.LoadOrStore(result.String(), true); err != nil || shared {
				t.Errorf("got %v, %v", result, err)
			}
		})
	}
	calls.Wait()
	testkit.Check(t, r.Sandboxes.Close())
	c.awaitNone()
}

func TestKubernetesContainerTools(t *testing.T) {
	const manifest = `{"name": "box", "tools": [{"name": "where", "description": "Says where it runs", "entrypoint": "hostname; ls /mark; touch /mark", "timeoutSeconds": 30, "network": "none"}]}`
	c, image := newCluster(t), boxes.BusyBox(t, manifest)
	r := c.open("warm: 1", "")
	add := func(ref string) error {
		_, err := r.AddImage(t.Context(), container.AddArgs{Ref: ref}, approve, nil)
		return err
	}
	file := boxes.Tar(t, boxes.With(t, image, boxes.File{Name: c.namespace}), "box")
	testkit.Contains(t, fmt.Sprint(add(file)), "load it on every node")
	boxes.Run(t, []string{"ctr", "--namespace=k8s.io"}, "images", "import", file)
	for _, ref := range []string{file, boxes.Registry(t)("tools", image)} {
		testkit.Check(t, add(ref))
		testkit.Check(t, os.RemoveAll(filepath.Join(r.Options.Home, "images"))) // As on another replica.
		for range 2 {
			if got := r.Must("where", nil).String(); !strings.Contains(got, "toolrail-sandbox-") || strings.Contains(got, "mark") {
				t.Errorf("got %s", got)
			}
		}
	}
	if !slices.Contains(r.Sandboxes.Backends(t.Context()), sandbox.Kube) {
		t.Error("kube is not among the backends that work")
	}
}

func TestKubernetesSaysWhyAPodDoesNotStart(t *testing.T) {
	c := newCluster(t)
	c.open("context: absent", "").launchFails("absent")
	c.open(`labels: {a: "not a value"}`, "").launchFails("not a value")
	c.image += "-absent"
	c.open("", "").launchFails("box-absent")
	c.awaitNone()
}

// serveElsewhere starts `toolrail serve` in a process group of its own, and returns once it has two warm Pods.
func (c cluster) serveElsewhere(binary string) (pid int) {
	opts := testkit.Options(c.t, fmt.Sprintf("sandbox: {scripts: {image: %q}, %s}", c.image, c.settings("")))
	cmd := exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--config", opts.Config, "--workspace", opts.Workspace)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TOOLRAIL_HOME="+opts.Home), &syscall.SysProcAttr{Setpgid: true}
	testkit.Check(c.t, cmd.Start())
	c.t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	boxes.Await(c.t, "two Pods have their relays", func() bool {
		pods := c.pods("Running")
		return len(pods) == 2 && !slices.ContainsFunc(pods, func(pod string) bool { return !strings.Contains(c.kubectl("exec", pod, "--", "ps"), "as-relay") })
	})
	return cmd.Process.Pid
}

func TestKubernetesLeavesNoPodBehind(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "toolrail")
	boxes.Run(t, []string{"go"}, "build", "-o", binary, "toolrail/cmd/toolrail")
	for name, lose := range map[string]func(pid int) error{
		"killed":              func(pid int) error { return syscall.Kill(pid, syscall.SIGKILL) },
		"killed with kubectl": func(pid int) error { return syscall.Kill(-pid, syscall.SIGKILL) },
		"silent":              func(pid int) error { return syscall.Kill(-pid, syscall.SIGSTOP) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			testkit.Check(t, lose(c.serveElsewhere(binary)))
			began := time.Now()
			c.awaitPods("Succeeded", 2)
			t.Log("its Pods ended after", time.Since(began))

			r := c.open("warm: 0", "")
			in := r.launch("t")
			c.awaitPods("Succeeded", 0)
			if name == "killed" { // One that is merely idle outlasts the silence that ends the others.
				time.Sleep(70 * time.Second)
			}
			r.prints(in, "echo spared", "spared")
		})
	}
}
