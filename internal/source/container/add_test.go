//go:build linux

package container_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"toolrail/internal/source/container"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/boxes"
	"toolrail/tool"
)

type fields = map[string]any

// manifest has a tool for each of some names, with its fields beyond the usual ones.
func manifest(tools map[string]fields) string {
	var all []fields
	for name, more := range tools {
		t := fields{"name": name, "description": "A tool", "timeoutSeconds": 20, "network": "none", "parameters": []fields{{"name": "x", "required": true}}}
		for key, value := range more {
			t[key] = value
		}
		all = append(all, t)
	}
	return string(testkit.JSON(fields{"name": "box", "tools": all}))
}

// open returns a rig with no engine, so that none of this machine's is asked.
func open(t *testing.T, sandbox, containers string) *testkit.Rig {
	t.Parallel()
	return testkit.New(t, fmt.Sprintf("sandbox: {engine: ['false'], %s}\ncontainers: {%s}", sandbox, containers))
}

// answering returns a gate that always gives one answer, and what it has been asked.
func answering(answer container.Answer) (container.Gate, *[]string) {
	asked := new([]string)
	return func(_ context.Context, r container.Request) container.Answer {
		*asked = append(*asked, r.String())
		return answer
	}, asked
}

func add(t *testing.T, r *testkit.Rig, ref string, gate container.Gate) (container.Outcome, error) {
	return r.AddImage(t.Context(), container.AddArgs{Ref: ref}, gate, nil)
}

func leavesNothing(t *testing.T, r *testkit.Rig) {
	t.Helper()
	var images struct{ Items []any }
	testkit.Check(t, r.Operate(t.Context(), "images.list", nil, &images))
	if files, _ := filepath.Glob(r.Options.Home + "/images/*"); len(files)+len(images.Items) > 0 {
		t.Errorf("%v and %v are left", files, images.Items)
	}
}

func TestToolsOfAnImage(t *testing.T) {
	r := open(t, "", "approval: auto")
	out, err := add(t, r, boxes.Registry(t)("box", boxes.BusyBox(t, manifest(map[string]fields{
		"as_text":  {"entrypoint": `echo " $X "`, "triggerWhen": "A zeppelin needs mooring"},
		"as_json":  {"entrypoint": `[ "$X" = bad ] && echo { || echo '{"n": 9007199254740993}'`, "parser": "json"},
		"as_lines": {"argv": []string{"printf", `a\r\n%s\n`, "{x}"}, "parser": "lines"},
		"as_regex": {"entrypoint": `echo a=1 b=2`, "parser": "regex", "pattern": `(?P<key>\w)=(?P<value>\d)`},
		"counts":   {"entrypoint": `echo x >> /etc/count; wc -l < /etc/count; pidof sleep | wc -w; sleep 99 &`},
		"exits":    {"entrypoint": `case "$X" in quiet) echo why >&2; exit 3;; loud) echo some; exit 4;; slow) sleep 60;; esac; echo ok`, "timeoutSeconds": 3},
		"absent":   {"entrypoint": "nonesuch"},
		"silent":   {"entrypoint": "true"},
		"unparsed": {"entrypoint": "echo text", "parser": "json"},
		"piped":    {"entrypoint": "nonesuch 2>&1 | head", "network": "bridge"},
	}))), nil)
	testkit.Check(t, err)
	if got := slices.Sorted(slices.Values(out.Image.Tools)); fmt.Sprint(got) != "[as_json as_lines as_regex as_text counts exits]" {
		t.Fatalf("%v passed: %+v", got, out.Smoke)
	}
	r.Refused(tool.CodeUnknownTool, "absent", nil)
	other := testkit.Open(t, r.Options)
	for _, c := range [][3]string{
		{"as_text", "$(id); `id`", "\"$(id); `id`\""}, {"as_json", "", `{"n":9007199254740993}`}, {"as_lines", "b c", `["a","b c"]`},
		{"as_regex", "", `[{"key":"a","value":"1"},{"key":"b","value":"2"}]`}, {"exits", "loud", `{"output":"some","exit_code":4}`},
		{"counts", "", `"1\n0"`}, {"counts", "", `"1\n0"`}, {"counts", "", `"1\n0"`},
	} {
		if got := string(other.Must(c[0], fields{"x": c[1]}).Value); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
	testkit.Contains(t, r.Must("as_json", fields{"x": "bad"}).String(), `"output":"{"`, "could not be parsed")
	testkit.Contains(t, r.Refused(tool.CodeFailed, "exits", fields{"x": "quiet"}).Message, "exits exited 3: why")
	r.Refused(tool.CodeTimeout, "exits", fields{"x": "slow"})
	r.Refused(tool.CodeInvalidArguments, "as_text", fields{"x": "a", "y": "b"})
	testkit.Contains(t, r.Must("tool_search", fields{"query": "zeppelin"}).String(), "as_text")

	r.Images.SetParser("", func(stdout string) (any, error) { return len(stdout), nil })
	r.Images.SetParser("exits", func(string) (any, error) { return nil, errors.New("broken") })
	testkit.Contains(t, r.Must("as_text", fields{"x": "abc"}).String()+r.Must("exits", fields{"x": ""}).String(), `6{"output":"ok"`)

	testkit.Check(t, r.Operate(t.Context(), "images.remove", fields{"name": "box"}, nil))
	other.Refused(tool.CodeUnknownTool, "as_text", nil)
	leavesNothing(t, r)
}

func TestApprovalIsBoundToTheDigest(t *testing.T) {
	r, push := open(t, "", ""), boxes.Registry(t)
	image := boxes.BusyBox(t, manifest(map[string]fields{"hello": {"entrypoint": "echo hello"}}))
	ref := push("box:1", image)
	if _, err := add(t, r, ref, nil); tool.CodeOf(err) != tool.CodeDenied {
		t.Fatalf("with nobody to ask: %v", err)
	}
	moves := 0
	_, err := add(t, r, ref, func(context.Context, container.Request) container.Answer { // The tag moves while the person reads.
		if moves++; moves > 1 {
			return container.Deny
		}
		push("box:1", boxes.With(t, image, boxes.File{Name: "moved"}))
		return container.Approve
	})
	if leavesNothing(t, r); tool.CodeOf(err) != tool.CodeDenied || moves != 2 {
		t.Fatalf("asked %d times: %v", moves, err)
	}
	remember, asked := answering(container.ApproveAndRemember)
	for _, r := range []*testkit.Rig{r, testkit.Open(t, r.Options)} {
		_, err := add(t, r, ref, remember)
		testkit.Check(t, err)
	}
	if testkit.Contains(t, (*asked)[0], ref, "sha256:", "echo hello"); len(*asked) != 1 {
		t.Errorf("asked %d times", len(*asked))
	}
	if _, err := add(t, r, push("box:1", image), nil); tool.CodeOf(err) != tool.CodeDenied {
		t.Errorf("another digest under the remembered tag: %v", err)
	}
}

func TestNetworkIsGrantedByTheApproval(t *testing.T) {
	var hits atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { hits.Add(1); _, _ = io.WriteString(w, "reached") }))
	t.Cleanup(site.Close)
	r := open(t, fmt.Sprintf("network: [%q]", site.Listener.Addr()), "")
	get := "wget -qO- " + site.URL
	inside := manifest(map[string]fields{"online": {"entrypoint": get, "network": "bridge"}, "offline": {"entrypoint": get + " || echo cut off"}})
	approve, asked := answering(container.Approve)
	ref := boxes.Tar(t, boxes.With(t, boxes.BusyBox(t, ""), boxes.File{Name: container.File, Content: inside}), "box")
	_, err := r.AddImage(t.Context(), container.AddArgs{Ref: ref, Manifest: manifest(map[string]fields{"beside": {"entrypoint": "echo x"}})}, approve, nil)
	if testkit.Check(t, err); len(*asked) != 2 || hits.Load() != 0 {
		t.Fatalf("asked %q; the smoke test made %d requests", *asked, hits.Load())
	}
	testkit.Contains(t, (*asked)[1], "grants network access to online (bridge)")
	testkit.Contains(t, r.Must("online", fields{"x": ""}).Text+r.Must("offline", fields{"x": ""}).String(), `reached{"output":"cut off"`)
	r.Refused(tool.CodeUnknownTool, "beside", nil)
}

func TestWhatIsRefusedLeavesNothing(t *testing.T) {
	r, push := open(t, "", "approval: auto, images: ['*/good*'], networks: [none], maxTimeout: 1m, maxMemory: 128MB"), boxes.Registry(t)
	with := func(name string, more fields) string { return manifest(map[string]fields{name: more}) }
	for want, content := range map[string]string{
		"containers.networks":   with("t", fields{"entrypoint": "echo x", "network": "bridge"}),
		"containers.maxTimeout": with("t", fields{"entrypoint": "echo x", "timeoutSeconds": 61}),
		"containers.maxMemory":  with("t", fields{"entrypoint": "echo x", "memory": "1g"}),
		"named bash exists":     with("bash", fields{"entrypoint": "echo x"}),
		"tools[0] (t): entry":   with("t", nil),
		"no tool passed":        with("t", fields{"entrypoint": "echo x"}),
	} {
		inFile := boxes.With(t, boxes.Empty(t, ""), boxes.File{Name: container.File, Content: content})
		for _, ref := range []string{push("good:label", boxes.With(t, boxes.Empty(t, content), boxes.File{Name: "f"})), push("good:file", inFile)} {
			if _, err := add(t, r, ref, nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", ref, err, want)
			}
		}
	}
	ref := push("other", boxes.Empty(t, ""))
	for ref, code := range map[string]tool.Code{ref: tool.CodeDenied, strings.Replace(ref, "other", "good-but-absent", 1): tool.CodeNotFound} {
		if _, err := add(t, r, ref, nil); tool.CodeOf(err) != code {
			t.Errorf("%s: %v", ref, err)
		}
	}
	if status, _, _ := r.HTTP(r.Token("admin", tool.Admin), "POST /api/v1/admin/images", fields{"ref": "/good.tar"}); status != 403 {
		t.Errorf("a host's file over HTTP: %d", status)
	}
	leavesNothing(t, r)
}

func TestAReplicaFetchesWhatAnotherAdded(t *testing.T) {
	r := open(t, "", "")
	image := boxes.BusyBox(t, manifest(map[string]fields{"hello": {"entrypoint": "echo hello"}}))
	push, file := boxes.Registry(t), boxes.Tar(t, image, "box")
	addAndLose := func(ref string) {
		gate, _ := answering(container.Approve)
		_, err := add(t, r, ref, gate)
		testkit.Check(t, errors.Join(err, os.RemoveAll(filepath.Join(r.Options.Home, "images"))))
	}
	addAndLose(file)
	testkit.Check(t, os.Rename(boxes.Tar(t, boxes.BusyBox(t, ""), "box"), file))
	refusal := r.Refused(tool.CodeUnavailable, "hello", fields{"x": "x"})
	testkit.Contains(t, refusal.Message+refusal.Hint, "no longer the image that was approved", "add it from a registry")

	addAndLose(push("box", image))
	push("box", boxes.BusyBox(t, "")) // The tag moves on.
	testkit.Contains(t, r.Must("hello", fields{"x": "x"}).String(), "hello")
}
