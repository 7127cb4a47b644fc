//go:build linux

package cloud_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"toolrail/internal/belt/ops"
	"toolrail/internal/sandbox/cloud"
	"toolrail/internal/source/container"
	"toolrail/internal/testkit"
	"toolrail/tool"
)

func approve(context.Context, container.Request) container.Answer { return container.Approve }

func TestRoutes(t *testing.T) {
	t.Parallel()
	r := rig{Rig: testkit.New(t, ""), t: t}
	token := r.Token("admin", tool.Admin)
	send := func(want int, request string, body any) (answer, id string) {
		t.Helper()
		status, answer, _ := r.HTTP(token, strings.Replace(request, " ", " /api/v1/admin/sandbox-", 1), body)
		var made struct{ ID string }
		if _ = json.Unmarshal([]byte(answer), &made); status != want {
			t.Fatalf("%s: %d %s", request, status, answer)
		}
		return answer, made.ID
	}
	has := func(status int, request string, body any, parts ...string) {
		t.Helper()
		answer, _ := send(status, request, body)
		testkit.Contains(t, answer, parts...)
	}
	_, template := send(201, "POST templates", fields{"name": "t", "runtime": "bash", "image": "ubuntu-22.04-minimal", "source": "echo ${#TOKEN}", "env": fields{"TOKEN": "made-up"}})
	has(200, "GET templates", nil, `"TOKEN":"********"`, `"timeout_secs":300`)
	has(409, "POST templates", fields{"name": "t", "runtime": "bash"}, "duplicate_name")
	has(400, "POST templates", fields{"name": "u", "runtime": "perl"}, "invalid_runtime")
	has(400, "PUT templates/"+template, fields{"timeout_secs": 3601}, "invalid_timeout")
	has(400, "PUT templates/"+template, fields{"backend": "mainframe"}, "backend must be")

	launched, id := send(201, "POST instances", fields{"template_id": template, "name": "one"})
	testkit.Contains(t, launched, `"status":"running"`, `"stdout":"7\n"`, `"stopped_at":null`)
	send(200, "PUT instances/"+id+"/files", fields{"path": "f", "content": "é"})
	has(200, "GET instances/"+id+"/files?path=f", nil, `"content":"é"`)
	has(200, "POST instances/"+id+"/exec", fields{"command": "cat f"}, `"stdout":"é"`)

	stranger := operate[ops.NewToken](r, "tokens.create", fields{"name": "s", "role": "admin", "org": "acme"}).Token
	for _, path := range []string{"templates/" + template, "instances/" + id} {
		if status, _, _ := r.HTTP(stranger, "GET /api/v1/admin/sandbox-"+path, nil); status != 404 {
			t.Errorf("%s by another organization: %d", path, status)
		}
	}
	has(200, "POST instances/"+id+"/stop", nil, `"status":"stopped"`)
	send(409, "POST instances/"+id+"/exec", fields{"command": "true"})

	send(200, "PUT templates/"+template, fields{"source": "echo broken >&2; exit 2"})
	has(201, "POST instances", fields{"template_id": template}, `"status":"error"`, `"exit_code":2`, "broken")
	send(200, "PUT templates/"+template, fields{"source": "", "ttl_secs": 1})
	id = r.launch("t").ID
	for began := time.Now(); operate[cloud.Instance](r, "sandbox_instances.get", fields{"id": id}).Status != "stopped"; time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > 20*time.Second {
			t.Fatal("the instance did not expire")
		}
	}
	send(200, "PUT templates/"+template, fields{"backend": "vm", "image": "absent"})
	has(404, "POST instances", fields{"template_id": template}, "no image named")
	send(200, "DELETE templates/"+template, nil)
	send(404, "POST instances", fields{"template_id": template})
}

func TestAnAgentHasOnlyWhatIsItsOwn(t *testing.T) {
	t.Parallel()
	r := rig{Rig: testkit.New(t, `policy: {global: {rules: [{command: "git push", action: deny}]}}`), t: t}
	operate[any](r, "sandbox_templates.create", fields{"name": "open", "runtime": "bash", "agents": true})
	operate[any](r, "sandbox_templates.create", fields{"name": "shut", "runtime": "bash"})
	r.Refused(tool.CodeNotFound, "sandbox", fields{"action": "launch", "template": "shut"})
	r.Refused(tool.CodeInvalidArguments, "sandbox", fields{"action": "launch"})
	var in cloud.Instance
	testkit.Check(t, r.Must("sandbox", fields{"action": "launch", "template": "open"}).Decode(&in))
	r.Must("sandbox", fields{"action": "write", "id": in.ID, "path": "d/f", "content": "text"})
	r.Must("sandbox", fields{"action": "snapshot", "id": in.ID, "name": "mine"})
	testkit.Contains(t, r.Must("sandbox", fields{"action": "exec", "id": in.ID, "command": "cat d/f; rm -r d"}).Text, "text")
	r.Refused(tool.CodeDenied, "sandbox", fields{"action": "exec", "id": in.ID, "command": "git push"})
	testkit.Contains(t, r.Must("sandbox", fields{"action": "list"}).String(), `"mine"`, in.ID)

	r.Caller.Agent = "other"
	r.Refused(tool.CodeNotFound, "sandbox", fields{"action": "stop", "id": in.ID})
	if got := r.Must("sandbox", fields{"action": "list"}).String(); got != `{"instances":[],"templates":[{"template":"open","network":false}]}` {
		t.Errorf("got %s", got)
	}
}

func TestKubeSaysWhatItLacks(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"": "sandbox.kube.guestImage",
		"sandbox: {kube: {guestImage: g, images: [box], kubectl: [absent-kubectl]}}": `"absent-kubectl": executable file not found`,
		"sandbox: {kube: {guestImage: g, kubectl: ['false']}}":                       `no image named "box"`,
	} {
		r := testkit.New(t, settings)
		for image, want := range map[string]string{"box": want, "": "the workspace included"} {
			err := tool.AsError(r.Operate(t.Context(), "sandbox.execute", fields{"language": "bash", "code": "true", "backend": "kube", "image": image}, nil))
			testkit.Contains(t, err.Message+err.Hint, want)
		}
	}
}
