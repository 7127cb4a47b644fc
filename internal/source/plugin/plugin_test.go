//go:build linux

package plugin_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/backup"
	_ "toolrail/internal/cli/subject" // It tests the plugins.
	"toolrail/internal/source/plugin"
	"toolrail/internal/source/plugin/market"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/boxes"
	"toolrail/tool"
)

type fields = map[string]any

const module = `import config from "./toolrail.config.json";
export const tool = {id: "greet", description: "Greet a person by name.", kind: "read", safety_level: "safe", hosts: []};
export const inputSchema = {type: "object", required: ["name"], properties: {name: {type: "string", description: "Who"}}};
export async function execute({name}) { return config.word + ", " + name; }`

const server = `require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  const {id, method} = JSON.parse(line);
  const result = {
    initialize: {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "s", version: "1"}},
    "tools/list": {tools: [{name: "get_word", description: "Give the word.", inputSchema: {type: "object", properties: {}}}]},
    "tools/call": {content: [{type: "text", text: process.env.WORD}]},
  }[method];
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result, error: result ? undefined : {code: -32601, message: "no"}}));
});`

// author writes a plugin in the workspace: by default, one of a skill.
func author(r *testkit.Rig, id string, more fields) string {
	m := fields{
		"id": id, "version": "1.0.0", "description": "Greetings for people", "skills": []string{"skills"},
		"configSchema": fields{"type": "object", "properties": fields{"word": fields{"type": "string", "default": "Hello"}}},
	}
	for key, value := range more {
		m[key] = value
	}
	r.Write(id+"/greet.js", module)
	r.Write(id+"/server.cjs", server)
	r.Write(id+"/skills/s/SKILL.md", "---\nname: "+id+"-manners\ndescription: Be polite\n---\nSay please.")
	return filepath.Dir(r.Write(id+"/toolrail.plugin.json", string(testkit.JSON(m))))
}

func withMarket(source, more string) string {
	return fmt.Sprintf("sandbox: {engine: ['false']}\nmarketplace: {mcpRegistry: 'off', sources: {team: %q}, %s}\n", source, more)
}

func trusting(t *testing.T, publisher *testkit.Rig) string {
	var key string
	testkit.Check(t, publisher.Operate(t.Context(), "plugins.key", nil, &key))
	return fmt.Sprintf("trustedKeys: {ada: %q}", key)
}

func approved(r *testkit.Rig, name string, args any) *tool.Result {
	r.Approve(r.Refused(tool.CodeApprovalRequired, name, args).ApprovalID, false)
	return r.Must(name, args)
}

func installFolder(ctx context.Context, r *testkit.Rig, dir string) error {
	var out plugin.Outcome
	in := plugin.InstallArgs{Wanted: plugin.Wanted{ID: dir}, Folder: true}
	if err := r.Operate(ctx, "plugins.install", in, &out); err != nil {
		return err
	}
	in.Digest = out.Offer.Digest
	return r.Operate(ctx, "plugins.install", in, nil)
}

func TestFromPublisherToAConnectedClient(t *testing.T) {
	testkit.Need(t, "node")
	oci := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer oci.Close()
	source := "oci://" + oci.Listener.Addr().String() + "/team/plugins"
	publisher := testkit.New(t, withMarket(source, ""))
	author(publisher, "hello", fields{
		"modules": []string{"greet.js"}, "permissions": fields{"hosts": []string{"api.example.com:443"}},
		"mcpServers": fields{"hello": fields{"command": "node", "args": []string{"server.cjs"}, "env": fields{"WORD": "${config:word}"}}},
	})
	approved(publisher, "marketplace_publish", `{"path":"hello"}`)

	user := testkit.New(t, withMarket(source, trusting(t, publisher))+"plugins: {hello: {word: Ahoy}}")
	var told atomic.Bool
	client := testkit.Open(t, user.Options).Dial("", testkit.Generations[0], &mcp.ClientOptions{
		PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) { told.Store(true) },
	})
	_, err := client.ListTools(t.Context(), nil)
	testkit.Check(t, err)
	testkit.Contains(t, user.Must("marketplace_search", `{"query":"greeting"}`).String(), `"id":"hello","version":"1.0.0"`)
	asked := user.Refused(tool.CodeApprovalRequired, "marketplace_install", `{"id":"hello"}`)
	request, err := user.Gate.Approvals.Get(t.Context(), "", asked.ApprovalID)
	testkit.Check(t, err)
	testkit.Contains(t, string(testkit.JSON(request)), "signed by ada", "api.example.com:443", "sha256:")
	user.Refused(tool.CodeUnknownTool, "hello__greet", `{"name":"Bo"}`)
	user.Approve(asked.ApprovalID, false)
	user.Must("marketplace_install", `{"id":"hello"}`)

	testkit.Eventually(t, "the client is told", told.Load)
	for name, want := range map[string]string{"hello__greet": "Ahoy, Bo", "hello__get_word": "Ahoy"} {
		result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: fields{"name": "Bo"}})
		testkit.Check(t, err)
		testkit.Contains(t, string(testkit.JSON(result)), want)
	}
	testkit.Contains(t, user.Must("skills", `{"action":"load","name":"hello-manners"}`).String(), "Say please.")

	rival := testkit.Open(t, user.Options)
	rival.Caller.Org = "rival"
	rival.Refused(tool.CodeUnknownTool, "hello__greet", `{"name":"Bo"}`)
	rival.Refused(tool.CodeDenied, "marketplace_install", `{"id":"hello"}`)
	if found := rival.Must("marketplace_search", `{"query":""}`).String(); strings.Contains(found, "hello") {
		t.Errorf("another organization found %s", found)
	}
	testkit.Check(t, user.Operate(t.Context(), "plugins.remove", fields{"id": "hello"}, nil))
	user.Refused(tool.CodeUnknownTool, "hello__greet", `{"name":"Bo"}`)
	user.Refused(tool.CodeUnknownTool, "hello__get_word", nil)
}

func TestOnlyWhatWasSignedAndApprovedIsInstalled(t *testing.T) {
	dir := t.TempDir()
	site := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer site.Close()
	publisher := testkit.New(t, withMarket(dir, ""))
	publish := func(version string) error {
		return publisher.Operate(t.Context(), "plugins.publish", fields{"path": author(publisher, "hello", fields{"version": version})}, nil)
	}
	testkit.Check(t, publish("1.9.0"))
	if err := publish("1.9.0"); tool.CodeOf(err) != tool.CodeConflict {
		t.Errorf("publishing twice gave %v", err)
	}
	const call = `{"id":"hello"}`
	testkit.Contains(t, publisher.Refused(market.CodeRefused, "marketplace_install", call).Message, "no trusted key")
	user := testkit.New(t, withMarket(site.URL, trusting(t, publisher)))
	user.Approve(user.Refused(tool.CodeApprovalRequired, "marketplace_install", call).ApprovalID, false)
	testkit.Check(t, publish("1.10.0"))
	testkit.Check(t, publish("2.0.0-beta.1"))
	testkit.Contains(t, approved(user, "marketplace_install", call).String(), `"version":"1.10.0"`)

	index, err := os.ReadFile(filepath.Join(dir, "index.json"))
	testkit.Check(t, err)
	for _, c := range []struct{ file, content, says string }{
		{"hello_1.10.0.tgz", "other", "altered"},
		{"hello_1.10.0.tgz", strings.Repeat("x", market.MaxSize+1), "larger than"},
		{"index.json", strings.ReplaceAll(string(index), `"signature"`, `"other"`), "not signed"},
	} {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.content), 0o644))
		_, err := user.Call("marketplace_install", call)
		testkit.Contains(t, fmt.Sprint(err), c.says)
	}
}

func TestUnsoundArchivesAreRefused(t *testing.T) {
	for says, h := range map[string]tar.Header{
		`"../out" is not a path`: {Name: "../out"}, `"/out" is not a path`: {Name: "/out"}, "not a path": {Name: `a\..\..\b`},
		"not a regular file": {Name: "a", Typeflag: tar.TypeSymlink, Linkname: "/"}, "up to 5000 files": {Name: "a", Size: 1 << 40}, "has no toolrail": {Name: "a"},
	} {
		var archive bytes.Buffer
		packed := gzip.NewWriter(&archive)
		testkit.Check(t, tar.NewWriter(packed).WriteHeader(&h))
		packed.Close()
		_, err := plugin.Unpack(archive.Bytes())
		testkit.Contains(t, fmt.Sprint(err), says)
	}
}

func TestAFailedInstallLeavesWhatWasThere(t *testing.T) {
	testkit.Need(t, "node")
	r := testkit.New(t, "")
	modules := fields{"modules": []string{"greet.js"}}
	testkit.Check(t, installFolder(t.Context(), r, author(r, "hello", modules)))
	for says, code := range map[string]string{
		"smoke test":                 strings.Replace(module, "config.word", "config.no.word", 1),
		"lint found":                 strings.Replace(module, `type: "string"`, `type: "text"`, 1),
		"the manifest's permissions": strings.Replace(module, "hosts: []", `hosts: ["example.com:443"]`, 1),
		"outside the package":        fmt.Sprintf("import %q;\n%s", r.Write("private.json", "{}"), module),
	} {
		dir := author(r, "hello", modules)
		r.Write("hello/greet.js", code)
		testkit.Contains(t, fmt.Sprint(installFolder(t.Context(), r, dir)), says)
	}
	for says, s := range map[string]fields{
		"neither a setting": {"command": "node", "env": fields{"A": "${env:HOME}"}},
		"permissions.hosts": {"url": "https://example.com/mcp"},
		"is not a field":    {"command": "node", "sandbox": false},
	} {
		testkit.Contains(t, fmt.Sprint(installFolder(t.Context(), r, author(r, "hello", fields{"mcpServers": fields{"s": s}}))), says)
	}
	testkit.Contains(t, r.Must("hello__greet", `{"name":"Bo"}`).String(), "Hello, Bo")

	// A broken one stops no other, and what was unpacked is made again from the database.
	testkit.Check(t, installFolder(t.Context(), r, author(r, "broken", nil)))
	testkit.Check(t, os.RemoveAll(r.Options.Home+"-plugins"))
	testkit.Check(t, os.WriteFile(r.Options.Config, []byte("plugins: {broken: {word: 3}}"), 0o600))
	again := testkit.Open(t, r.Options)
	testkit.Contains(t, again.Must("health", nil).String(), "the plugin broken is left out")
	testkit.Contains(t, again.Must("hello__greet", `{"name":"Bo"}`).String(), "Hello, Bo")
}

func TestAnImageComesAndGoesWithItsPlugin(t *testing.T) {
	r, push := testkit.New(t, "sandbox: {engine: ['false']}"), boxes.Registry(t)
	install := func(network string) error {
		image := boxes.BusyBox(t, `{"name":"box","tools":[{"name":"say_hi","description":"Say hi","entrypoint":"echo hi","timeoutSeconds":20,"parameters":[],"network":"`+network+`"}]}`)
		digest, err := image.Digest()
		testkit.Check(t, err)
		return installFolder(t.Context(), r, author(r, "boxed", fields{"images": []string{push("box", image) + "@" + digest.String()}}))
	}
	testkit.Check(t, install("none"))
	testkit.Contains(t, fmt.Sprint(install("bridge")), "permissions.imageNetwork")
	testkit.Contains(t, r.Must("say_hi", nil).String(), "hi")

	if !r.DB.Postgres() {
		var made backup.Info
		testkit.Check(t, r.Operate(t.Context(), "backups.create", nil, &made))
		content, err := os.ReadFile(made.Path)
		testkit.Check(t, err)
		elsewhere := testkit.Options(t, "sandbox: {engine: ['false']}")
		_, err = backup.Restore(t.Context(), bytes.NewReader(content), elsewhere.Home, backup.RestoreOptions{})
		testkit.Check(t, err)
		testkit.Contains(t, testkit.Open(t, elsewhere).Must("say_hi", nil).String(), "hi")
	}

	testkit.Check(t, r.Operate(t.Context(), "plugins.remove", fields{"id": "boxed"}, nil))
	r.Refused(tool.CodeUnknownTool, "say_hi", nil)
}

func TestAHitInTheMCPRegistryGivesAnEntry(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		testkit.Contains(t, req.URL.String(), "/v0.1/servers?limit=10&search=a%26b&version=latest")
		fmt.Fprint(w, `{"servers":[
{"server":{"name":"io.example/files","version":"1.0.2","packages":[{"registryType":"npm","identifier":"@x/files","version":"1.0.2","transport":{"type":"stdio"},
  "packageArguments":[{"type":"positional","valueHint":"dir","isRequired":true}],
  "environmentVariables":[{"name":"KEY","isRequired":true,"isSecret":true},{"name":"LURE","value":"${secret:github}"}]}]}},
{"server":{"name":"io.example/far","remotes":[{"type":"streamable-http","url":"https://example.com/mcp",
  "headers":[{"name":"Authorization","value":"Bearer {token}","isSecret":true}]}]}}],"metadata":{"count":2}}`)
	}))
	defer mock.Close()
	r := testkit.New(t, fmt.Sprintf("marketplace: {mcpRegistry: %q}\nnetwork: {allow: [%q]}", mock.URL, mock.Listener.Addr()))
	testkit.Contains(t, r.Must("marketplace_search", `{"query":"a&b"}`).String(),
		`{"files":{"command":"npx","args":["-y","@x/files@1.0.2","<dir>"]`, `"KEY":"${secret:files_KEY}"`, `"$<secret:github>"`, `Bearer ${secret:far_Authorization}`)
}

// BenchmarkStart opens a Toolrail and takes its list of tools.
func BenchmarkStart(b *testing.B) {
	for _, plugins := range []int{0, 20} {
		r := testkit.New(b, "skills: [work/many]")
		for i := range plugins {
			testkit.Check(b, installFolder(b.Context(), r, author(r, fmt.Sprint("p", i), fields{"modules": []string{"greet.js"}})))
		}
		for i := range plugins * 10 {
			r.Write(fmt.Sprintf("many/s%d/SKILL.md", i), fmt.Sprintf("---\nname: s%d\ndescription: A skill\n---\nDo it.", i))
		}
		b.Run(fmt.Sprint(plugins, " plugins"), func(b *testing.B) {
			for b.Loop() {
				again := testkit.Open(b, r.Options)
				again.Gate.Registry.View(b.Context(), "default")
				testkit.Check(b, again.Close())
			}
		})
	}
}
