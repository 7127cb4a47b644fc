//go:build linux

package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/tool"
)

func TestKubeconfigsAreOutOfReach(t *testing.T) {
	for _, more := range []string{"kubeconfig: work/cluster.yaml", ""} {
		opts := testkit.Options(t, "sandbox: {kube: {guestImage: g, kubectl: ['false'], "+more+"}}")
		file := filepath.Join(opts.Workspace, "cluster.yaml")
		testkit.Check(t, os.WriteFile(file, []byte("made-up"), 0o600))
		if more == "" {
			t.Setenv("KUBECONFIG", ":"+file)
		}
		r := testkit.Open(t, opts)
		r.Refused(tool.CodeDenied, "read", `{"path": "cluster.yaml"}`)
		r.Refused(tool.CodeDenied, "write", `{"path": "cluster.yaml", "content": ""}`)
		r.Must("write", `{"path": "other.yaml", "content": ""}`)
	}
}
