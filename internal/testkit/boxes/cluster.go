package boxes

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"toolrail/internal/text"
)

// ToolrailImage is what deploy/Dockerfile made, which the test cluster's node holds.
const ToolrailImage = "localhost/toolrail:latest"

// NodeAddress returns that of the cluster which .ci/kubernetes starts. It stops a test that would reach any other.
func NodeAddress(t testing.TB) string {
	t.Helper()
	address := os.Getenv("TOOLRAIL_TEST_NODE_ADDRESS")
	if address == "" {
		t.Fatal("this test runs under .ci/kubernetes")
	}
	return address
}

// Kubectl runs it on the test cluster with some input, and returns what it printed.
func Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	NodeAddress(t)
	cmd, stderr := exec.Command("kubectl", args...), new(strings.Builder)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %v: %v: %s", args, err, stderr)
	}
	return strings.TrimSpace(string(out))
}

// Namespace makes one that lasts for the test.
func Namespace(t testing.TB) string {
	t.Helper()
	name := "test-" + text.ID(8)
	Kubectl(t, "", "create", "namespace", name)
	t.Cleanup(func() { Kubectl(t, "", "delete", "namespace", name, "--wait=false") })
	Kubectl(t, "", "--namespace", name, "wait", "--for=create", "serviceaccount/default")
	return name
}

// Await waits until something holds, for as long as a busy cluster may take.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(300 * time.Millisecond) {
		if time.Since(began) > 3*time.Minute {
			t.Fatalf("it never came true that %s", what)
		}
	}
}
