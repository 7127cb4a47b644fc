//go:build linux && kubernetes

package deploy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/internal/testkit/boxes"
)

type cluster struct{ *testing.T }

func (c cluster) kubectl(args ...string) string {
	c.Helper()
	return boxes.Kubectl(c, "", append([]string{"--namespace=toolrail"}, args...)...)
}

// deploy takes the steps of docs/deploy.md, with a Pod for PostgreSQL.
func (c cluster) deploy() {
	c.Cleanup(func() {
		if c.Failed() {
			c.Log(c.kubectl("get", "pods", "--all-namespaces"), c.kubectl("logs", "--selector=app.kubernetes.io/name=toolrail", "--tail=20", "--prefix"))
		}
		c.kubectl("delete", "namespace", "toolrail", "toolrail-sandboxes")
	})
	elsewhere := "--namespace=" + boxes.Namespace(c)
	c.kubectl(elsewhere, "run", "postgres", "--image=localhost/postgres", "--image-pull-policy=Never", "--port=5432", "--expose", "--env=POSTGRES_USER=toolrail", "--env=POSTGRES_PASSWORD=made-up")
	boxes.Await(c, "PostgreSQL answers", func() bool {
		return exec.Command("kubectl", elsewhere, "exec", "postgres", "--", "pg_isready", "--host=127.0.0.1").Run() == nil
	})
	for _, name := range []string{"toolrail", "sandboxes"} {
		manifest, err := os.ReadFile("kubernetes/" + name + ".yaml")
		testkit.Check(c, err)
		boxes.Kubectl(c, strings.ReplaceAll(string(manifest), "TOOLRAIL_IMAGE", boxes.ToolrailImage), "apply", "--warnings-as-errors", "--filename=-")
	}
	database := c.kubectl(elsewhere, "get", "service", "postgres", "--output=jsonpath={.spec.clusterIP}")
	c.kubectl("create", "secret", "generic", "toolrail", "--from-literal=DATABASE_URL=postgres://toolrail:made-up@"+database+"/toolrail", "--from-literal=TOOLRAIL_KEY="+strings.Repeat("k", 32))
	c.awaitReplicas()
}

func (c cluster) awaitReplicas() {
	c.kubectl("rollout", "status", "deployment/toolrail", "--timeout=3m")
	if ready := c.kubectl("get", "deployment", "toolrail", "--output=jsonpath={.status.readyReplicas}"); ready != "3" {
		c.Fatalf("%s replicas are ready", ready)
	}
}

func (c cluster) toolrail(args ...string) string {
	c.Helper()
	return c.kubectl(append([]string{"exec", "deployment/toolrail", "--", "toolrail"}, args...)...)
}

// poster returns a way to send requests through the Service, each on a connection of its own, so that they meet different replicas.
func (c cluster) poster() func(path, body string) string {
	base, token := "http://"+c.kubectl("get", "service", "toolrail", "--output=jsonpath={.spec.clusterIP}")+":8013/api/v1/", c.toolrail("token", "create", "ops", "--role", "admin")
	return func(path, body string) string {
		c.Helper()
		req, err := http.NewRequestWithContext(c.Context(), http.MethodPost, base+path, strings.NewReader(body))
		testkit.Check(c, err)
		req.Header.Set("Authorization", "Bearer "+token)
		req.Close = true
		resp, err := http.DefaultClient.Do(req)
		testkit.Check(c, err)
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		testkit.Check(c, err)
		return string(answer)
	}
}

func TestKubernetesManifests(t *testing.T) {
	c := cluster{t}
	c.deploy()
	post := c.poster()
	const script = `{"tool": "code_execution", "args": {"language": "bash", "code": "cat /etc/hostname; echo $((6 * 7))"}}`
	testkit.Contains(t, post("tools/execute", script), "toolrail-sandbox-", "42")
	const inReplica = `for f in /var/run/secrets/kubernetes.io/serviceaccount/token /proc/1/environ /config/toolrail.yaml; do cat $f; done 2>&1 | grep -c denied; echo ${#DATABASE_URL}`
	testkit.Contains(t, post("tools/execute", fmt.Sprintf(`{"tool": "bash", "args": {"command": %q}}`, inReplica)), `"stdout":"3\n0\n"`)
	testkit.Contains(t, post("tools/execute", `{"tool": "bash", "args": {"command": "sleep 300 &"}}`), `"exit_code":0`)
	testkit.Contains(t, post("tools/execute", `{"tool": "bash", "args": {"command": "true", "restart": true}}`), `"exit_code":0`)
	for pod := range strings.FieldsSeq(c.kubectl("get", "pods", "--output=name")) {
		boxes.Await(t, "what a command left has been reaped", func() bool {
			return !strings.Contains(c.kubectl("exec", pod, "--", "sh", "-c", "cat /proc/[0-9]*/comm; true"), "sleep")
		})
	}

	post("admin/sandbox-templates", fmt.Sprintf(`{"name": "t", "runtime": "bash", "image": %q}`, boxes.ToolrailImage))
	var instance struct{ ID, Backend string }
	if launched := post("admin/sandbox-instances", `{"template_id": "t"}`); json.Unmarshal([]byte(launched), &instance) != nil || instance.Backend != "kube" {
		t.Fatalf("got %s", launched)
	}
	for i := 1; i <= 12; i++ { // Whichever replica is asked, the one Pod counts.
		testkit.Contains(t, post("admin/sandbox-instances/"+instance.ID+"/exec", `{"command": "echo >> count; wc -l < count"}`), fmt.Sprintf(`"stdout":"%d\n"`, i))
	}
	c.checkRights()

	calls, old := 0, strings.Fields(c.kubectl("get", "pods", "--output=name"))
	oldSandboxes := strings.Fields(c.kubectl("--namespace=toolrail-sandboxes", "get", "pods", "--output=name"))
	c.kubectl("rollout", "restart", "deployment/toolrail")
	boxes.Await(t, "the old replicas have gone", func() bool {
		for range 5 {
			testkit.Contains(t, post("tools/execute", `{"tool": "memory_recall", "args": {"query": "anything"}}`), `"success":true`)
			calls++
		}
		return c.kubectl(append([]string{"get", "--ignore-not-found", "--output=name"}, old...)...) == ""
	})
	c.awaitReplicas()
	boxes.Await(t, "their Pods have gone", func() bool {
		return c.kubectl(append([]string{"--namespace=toolrail-sandboxes", "get", "--ignore-not-found", "--output=name"}, oldSandboxes...)...) == ""
	})
	testkit.Contains(t, post("tools/execute", `{"tool": "bash", "args": {"command": "true"}}`), "has stopped", "Repeat the call")
	testkit.Contains(t, post("tools/execute", script), "toolrail-sandbox-")
	boxes.Await(t, "the audit has each call", func() bool {
		return strings.Count(c.toolrail("audit", "--json", "--tool", "memory_recall", "-n", "100000"), "\n")+1 == calls
	})
	t.Log(calls, "calls were answered while every replica was replaced;", c.toolrail("audit", "verify"))
}

// checkRights acts as Toolrail's service account.
func (c cluster) checkRights() {
	as := func(args ...string) string {
		out, _ := exec.Command("kubectl", append([]string{"--as=system:serviceaccount:toolrail:toolrail", "--namespace=toolrail-sandboxes"}, args...)...).CombinedOutput()
		return string(out)
	}
	testkit.Contains(c, as("get", "secrets"), "Forbidden")
	testkit.Contains(c, as("get", "pods", "--namespace=toolrail"), "Forbidden")
	const plain = `{"spec": {"automountServiceAccountToken": false, "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}%s,
		"containers": [{"name": "c", "image": "unused", "securityContext": {%s}%s}]}}`
	for parts, want := range map[[3]string]string{
		{}:                            "created",
		{`, "hostNetwork": true`, ""}: "shares nothing",
		{`, "volumes": [{"name": "v", "hostPath": {"path": "/"}}]`, ""}:                           "shares nothing",
		{"", `"privileged": true`}:                                                                "no privilege",
		{"", `"capabilities": {"add": ["SYS_ADMIN"]}`}:                                            "no privilege",
		{2: `, "envFrom": [{"secretRef": {"name": "s"}}]`}:                                        "no Secret",
		{2: `, "env": [{"name": "V", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]`}: "no Secret",
	} {
		testkit.Contains(c, as("run", "p", "--image=unused", "--dry-run=server", "--overrides="+fmt.Sprintf(plain, parts[0], parts[1], parts[2])), want)
	}
}
