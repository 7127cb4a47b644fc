package system_test

import (
	"strings"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/tool"
)

func TestConfigMasksWhatMayBeSecret(t *testing.T) {
	r := testkit.New(t, `
limits: {resultBytes: 9000}
mcpServers:
  a: {command: some-program, args: [--key, hush1], env: {mode: hush2, PIN: 4711, T: "${secret:t}", D: "${env:X:-hush3}"}, disabled: true}
  b: {url: "https://me:hush4@example.com/hush5?k=hush6", headers: {X: hush7}, disabled: true}
  c: {url: "https://hush9/rest@example.com", disabled: true}
backup: {passphrase: 4711}
organizations: {acme: {mcpServers: {theirs: {command: x, disabled: true}}}}`)
	got := r.Must("config", nil).String()
	testkit.Contains(t, got, "some-program", "${secret:t}", "https://example.com/[masked]", "9000")
	for _, hidden := range []string{"hush", "4711", "theirs"} {
		if strings.Contains(got, hidden) {
			t.Errorf("%s shows in %s", hidden, got)
		}
	}
	r.Refused(tool.CodeNotFound, "config", `{"section":"organizations.acme"}`)
	r.Caller.Org = "acme"
	r.Refused(tool.CodeNotFound, "config", `{"section":"mcpServers.a"}`)
	testkit.Contains(t, r.Must("config", nil).String(), "theirs")
}

func TestHealthGatewayAndTheManual(t *testing.T) {
	testkit.Contains(t, testkit.New(t, "").Must("health", nil).String(), `"ok":true`, "no marketplace is set up")
	r := testkit.New(t, "mcpServers: {gone: {command: no-such-program}}")
	testkit.Contains(t, r.Must("health", nil).String(), `"ok":false`, "the server gone is down")
	testkit.Contains(t, r.Must("gateway", nil).String(), `"agent":"default"`, `{"id":"gone","state":"down"`)
	testkit.Contains(t, r.Must("os_docs", `{"action":"search","query":"restore a backup"}`).String(), `"doc":"backup"`)
	testkit.Contains(t, r.Must("os_docs", `{"action":"list"}`).String(), `"heading":"Architecture"`, `{"doc":"reference/tools","heading":"Tool reference"}`)
	testkit.Contains(t, r.Must("os_docs", `{"action":"read","doc":"reference/settings"}`).String(), "grantTtl")
	testkit.Contains(t, r.Must("os_docs", `{"action":"read","doc":"skills"}`).String(), "# Skills")
	r.Refused(tool.CodeNotFound, "os_docs", `{"action":"read","doc":"../go.mod"}`)
}
