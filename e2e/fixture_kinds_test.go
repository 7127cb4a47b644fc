//go:build linux

package e2e

import (
	"bufio"
	"net/http"
	"os"
	"slices"
	"strings"

	"toolrail/internal/testkit"
	"toolrail/internal/testkit/boxes"
)

// kinds has each kind of stored data: how a user makes some, and how a later
// release shows that it is still there. A read must hold for every fixture that has its kind.
var kinds = []struct {
	name       string
	make, read func(*state)
}{
	{"tokens", func(s *state) {
		s.known["$admin"] = s.cli("token create boss --role admin")
		for _, name := range []string{"ada", "bob", "reader", "granted", "paused", "revoked"} {
			s.known["$"+name] = s.cli("token create " + name + " --department support")
		}
		s.cli("token revoke revoked")
	}, func(s *state) {
		s.has(s.http("$ada", "GET /api/v1/whoami", ""), `"ada"`, `"support"`)
		s.has(s.admin("GET /api/v1/whoami", ""), `"role":"admin"`)
		s.has(s.http("$revoked", "GET /api/v1/whoami", ""), "Unauthorized")
	}},
	{"sessions", func(s *state) {
		s.keep("$link", `signin=(\S+)`, s.cli("console"))
		s.keep("$session", `"(\w+_s)"`, s.http("", "POST /console/signin/link", `{"code": "$link"}`))
	}, func(s *state) {
		s.has(s.http("$session", "GET /api/v1/whoami", ""), `"role":"admin"`)
	}},
	{"paused agents", func(s *state) { s.cli("agent pause paused") }, func(s *state) {
		s.has(s.try("$paused", "glob", `{"pattern": "*"}`), "precondition_failed")
	}},
	{"secrets", func(s *state) {
		s.admin("PUT /api/v1/admin/secrets/key", `{"value": "`+stateSecret+`"}`)
	}, func(s *state) {
		s.write("work/leak", "it is "+stateSecret)
		s.has(s.call("$ada", "read", `{"path": "leak"}`), "it is [redacted secret]")
	}},
	{"attached servers and pins", func(s *state) {
		s.has(s.admin("POST /mcp/servers", `{"id": "keyed", "url": "http://`+stateHost+`/keyed", "headers": {"Authorization": "Bearer `+stateSecret+`"}}`), "drift")
		s.call("$ada", "keyed__drift", `{}`)
	}, func(s *state) {
		s.has(s.call("$ada", "keyed__echo", `{}`), "did echo")
		s.has(s.admin("GET /mcp/servers/keyed/changes", ""), "Later: false", "Later: true")
	}},
	{"sign-ins", func(s *state) {
		login := s.command("toolrail", "login", "signed")
		out, _ := login.StdoutPipe()
		testkit.Check(s.t, login.Start())
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if page := strings.TrimSpace(lines.Text()); strings.HasPrefix(page, "http://"+stateHost+"/") {
				resp, err := http.Get(page)
				testkit.Check(s.t, err)
				resp.Body.Close()
			}
		}
		testkit.Check(s.t, login.Wait())
	}, func(s *state) { s.has(s.call("$ada", "signed__echo", `{}`), "did echo") }},
	{"approvals", func(s *state) {
		for _, name := range []string{"pending", "approved", "denied"} {
			s.keep("$"+name, `apr_\w+`, s.try("$ada", "keyed__pay", `{"for": "`+name+`"}`))
		}
		s.cli("approve $approved --yes")
		s.cli("deny $denied --reason dear")
	}, func(s *state) {
		s.has(s.cli("approvals"), "$pending")
		s.has(s.admin("GET /api/v1/beta/approvals/$denied", ""), `"status":"denied"`, "dear")
		s.has(s.call("$ada", "keyed__pay", `{"for": "approved"}`), "did pay")
		s.has(s.admin("GET /api/v1/beta/approvals/$approved", ""), `"status":"spent"`)
	}},
	{"grants", func(s *state) {
		s.keep("$always", `apr_\w+`, s.try("$granted", "keyed__pay", `{}`))
		s.cli("approve $always --always --yes")
	}, func(s *state) {
		s.has(s.cli("grants"), "granted", "keyed__pay")
		s.has(s.call("$granted", "keyed__pay", `{"for": "anything"}`), "did pay")
	}},
	{"taints", func(s *state) { s.call("$reader", "web_fetch", `{"url": "http://`+stateHost+`/page"}`) }, func(s *state) {
		s.has(s.admin("POST /api/v1/policy/explain", `{"tool": "glob", "args": {"pattern": "*"}, "agent": "reader"}`), `"tainted":true`)
	}},
	{"long results", func(s *state) {
		s.keep("$handle", `res_\w+`, s.call("$ada", "bash", `{"command": "seq 9000"}`))
	}, func(s *state) {
		s.has(s.call("$ada", "read_result", `{"handle": "$handle", "offset": 40000}`), "8999")
	}},
	{"file history", func(s *state) {
		s.write("work/notes", "first draft")
		s.call("$ada", "str_replace_editor", `{"command": "str_replace", "path": "notes", "old_str": "first", "new_str": "second"}`)
	}, func(s *state) {
		s.call("$ada", "str_replace_editor", `{"command": "undo", "path": "notes"}`)
		s.has(s.read("work/notes"), "first draft")
	}},
	{"memory", func(s *state) {
		s.call("$ada", "memory_store", `{"fact": "The kettle in Zürich leaks", "visibility": "team", "entities": ["kitchen"]}`)
		s.call("$ada", "memory_recall", `{"query": "teapot"}`) // A search makes the vectors.
		s.call("$ada", "memory", `{"operation": "write", "key": "colour", "value": "teal"}`)
	}, func(s *state) {
		s.has(s.call("$ada", "memory_recall", `{"query": "leaking"}`), "Zürich")
		s.has(s.call("$bob", "memory_recall", `{"query": "teapot", "include_shared": true}`), "Zürich")
		s.has(s.call("$ada", "memory", `{"operation": "read", "key": "colour"}`), "teal")
	}},
	{"knowledge", func(s *state) {
		s.call("$ada", "knowledge_ingest", `{"collection": "manuals", "files": [{"fileName": "oven.md", "content": "# Oven\n\nPreheat it for ten minutes."}]}`)
		s.call("$ada", "knowledge_collections", `{"action": "grant", "collection": "manuals", "agentId": "bob", "canRead": true}`)
	}, func(s *state) {
		s.has(s.call("$bob", "knowledge_search", `{"query": "preheat"}`), "ten minutes", "oven.md")
		s.has(s.call("$ada", "knowledge_collections", `{"action": "show", "collection": "manuals"}`), "oven.md", "bob")
	}},
	{"tool vectors", func(s *state) { s.call("$ada", "tool_search", `{"query": "pay"}`) }, func(s *state) {
		s.has(s.call("$ada", "tool_search", `{"query": "pay"}`), "__pay")
	}},
	{"tasks", func(s *state) {
		s.keep("$task", `"(?:id|taskId)":"([^"]+)"`, s.call("$ada", "tasks", `{"action": "add", "title": "Pour the foundation", "priority": "high"}`))
		s.call("$ada", "tasks", `{"action": "add", "title": "Raise the walls", "dependsOn": ["$task"]}`)
	}, func(s *state) {
		s.has(s.call("$ada", "tasks", `{"action": "search", "query": "wall"}`), "Raise the walls", `["$task"]`)
		s.has(s.call("$ada", "tasks", `{"action": "counts"}`), `"blocked":1`, `"pending":1`)
		s.call("$ada", "tasks", `{"action": "add", "title": "Lay the roof"}`)
		s.has(s.call("$ada", "tasks", `{"action": "list"}`), "foundation", "walls", "roof")
	}},
	{"schedules", func(s *state) {
		s.keep("$job", `"(?:id|jobId)":"([^"]+)"`, s.call("$ada", "cron",
			`{"action": "add", "job": {"name": "far off", "schedule": {"kind": "at", "at": "2200-01-01T00:00:00"}, "payload": {"tool": "read", "args": {"path": "README"}}}}`))
		s.call("$ada", "cron", `{"action": "run", "jobId": "$job"}`)
	}, func(s *state) {
		s.has(s.call("$ada", "cron", `{"action": "list"}`), "far off")
		s.has(s.call("$ada", "cron", `{"action": "runs", "jobId": "$job"}`), "A project.")
	}},
	{"outbox", func(s *state) {
		s.has(s.call("$bob", "outbound_message", `{"message": "Better late"}`), "queued")
	}, func(s *state) {
		testkit.Eventually(s.t, "the message is delivered", func() bool { return s.services.delivered.Load() != nil })
		s.has(s.services.delivered.Load().(string), "Better late")
	}},
	{"panels", func(s *state) {
		s.keep("$panel", `"id":"([^"]+)"`, s.call("$ada", "doc_panel", `{"action": "create", "title": "The plan", "content": "Step one"}`))
	}, func(s *state) {
		s.has(s.call("$ada", "doc_panel", `{"action": "get", "id": "$panel"}`), "Step one")
		s.has(s.admin("GET /api/v1/panels", ""), "The plan")
	}},
	{"office documents", func(s *state) {
		s.keep("$document", `ocd_\w+`, s.call("$ada", "officecli.upload", `{"filename": "a.docx", "content": "UEsDBA=="}`))
	}, func(s *state) {
		s.has(s.call("$ada", "officecli.artifact", `{"doc_id": "$document", "name": "a.docx"}`), "UEsDBA==")
	}},
	{"WIHs", func(s *state) {
		s.keep("$landed", `wih_\w{12}`, s.call("$bob", "wih", `{"action": "open", "title": "Done"}`))
		s.call("$bob", "edit", `{"path": "README", "old_string": "\n", "new_string": " It landed.\n"}`)
		s.call("$bob", "wih", `{"action": "close"}`)
		s.call("$bob", "autoland", `{"wih_id": "$landed"}`)
		s.keep("$open", `wih_\w{12}`, s.call("$bob", "wih", `{"action": "open", "title": "Half done"}`))
		s.call("$bob", "write", `{"path": "new", "content": "unfinished"}`)
	}, func(s *state) {
		s.has(s.call("$bob", "read", `{"path": "new"}`), "unfinished")
		s.call("$bob", "wih", `{"action": "close"}`)
		s.call("$bob", "autoland", `{"wih_id": "$open"}`)
		s.call("$bob", "autoland", `{"wih_id": "$landed", "rollback": true}`)
		s.has(s.read("work/new")+s.read("work/README"), "unfinishedA project.\n")
	}},
	{"server tools", func(s *state) {
		s.admin("POST /api/v1/admin/server-tools", `{"name": "greet", "runtime": "bash", "source": "printenv GREETING", "env": {"GREETING": "good day"}}`)
	}, func(s *state) { s.has(s.call("$ada", "greet", `{}`), "good day") }},
	{"sandbox templates", func(s *state) {
		s.admin("POST /api/v1/admin/sandbox-templates", `{"name": "base", "runtime": "bash"}`)
		s.keep("$instance", `"id":"([^"]+)"`, s.admin("POST /api/v1/admin/sandbox-instances", `{"template_id": "base"}`))
		s.admin("POST /api/v1/admin/sandbox-instances/$instance/exec", `{"command": "echo preserved > kept"}`)
		s.admin("POST /api/v1/admin/sandbox-instances/$instance/snapshot", `{"name": "saved"}`)
	}, func(s *state) {
		s.keep("$instance", `"id":"([^"]+)"`, s.admin("POST /api/v1/admin/sandbox-instances", `{"template_id": "saved"}`))
		s.has(s.admin("POST /api/v1/admin/sandbox-instances/$instance/exec", `{"command": "cat kept"}`), "preserved")
	}},
	{"images", func(s *state) {
		image, err := os.ReadFile(boxes.Tar(s.t, boxes.With(s.t, boxes.Empty(s.t, ""), boxes.File{Name: "hello", Content: "hello"}), "plain:1"))
		testkit.Check(s.t, err)
		add := s.command("toolrail", "image", "add", s.write("plain.tar", string(image)), "--name", "plain")
		add.Stdin = strings.NewReader("remember\n")
		testkit.Check(s.t, add.Run())
		s.keep("$image", `sha256:\w+`, s.admin("GET /api/v1/admin/images", ""))
	}, func(s *state) {
		s.has(s.admin("GET /api/v1/admin/images", ""), `"plain"`, "$image")
		s.cli("image add " + stateRoot + "/plain.tar --name plain") // Without asking again.
	}},
	{"modules", func(s *state) {
		s.cli("new ts counter")
		s.cli("add counter/mod.ts --yes")
	}, func(s *state) {
		s.has(s.cli(`call counter {"text":"one\u0020two"}`), "2")
		s.write("work/counter/mod.ts", s.read("work/counter/mod.ts")+"console.error('changed');")
		if out, err := s.command("toolrail", "call", "counter", "text=one").CombinedOutput(); err == nil {
			s.t.Errorf("a module that differs from its pin ran: %s", out)
		}
	}},
	{"plugins and skills", func(s *state) {
		s.write("baking/toolrail.plugin.json", `{"id": "baking", "version": "1.0.0", "description": "How to bake", "skills": ["skills"]}`)
		s.write("baking/skills/bread/SKILL.md", "---\nname: bread\ndescription: Bake a loaf of bread\n---\nKnead it well.\n")
		s.cli("plugin install " + stateRoot + "/baking --yes")
		testkit.Check(s.t, os.RemoveAll(stateRoot+"/baking"))
		s.known["$publisher"] = s.cli("plugin key")
	}, func(s *state) {
		s.has(s.cli("plugin list"), "baking", "1.0.0", "ok")
		s.has(s.call("$ada", "skills", `{"action": "load", "name": "bread"}`), "Knead it well.")
		s.has(s.cli("plugin key"), "$publisher")
	}},
	{"audit", func(s *state) {
		s.cli("audit erase --agent reader --yes")
		s.write("checkpoints", s.cli("audit checkpoint"))
	}, func(s *state) {
		s.has(s.admin("GET /api/v1/audit?agent=crashed&outcome=unknown", ""), "keyed__hang")
		s.has(s.admin("GET /api/v1/audit?tool=memory_store", ""), "Zürich")
		if erased := s.has(s.admin("GET /api/v1/audit?agent=reader", ""), "web_fetch"); strings.Contains(erased, "/page") {
			s.t.Errorf("an erased body is back: %s", erased)
		}
		s.has(s.cli("audit verify --checkpoints "+stateRoot+"/checkpoints"), "verifies")
	}},
	{"backups", func(s *state) { s.known["$backup"] = s.cli("backup") }, func(s *state) {
		elsewhere := *s.machine
		elsewhere.env = append(slices.Clip(s.env), "TOOLRAIL_HOME="+s.t.TempDir()+"/state", "TOOLRAIL_CONFIG="+s.write("plain.yaml", ""))
		elsewhere.run("toolrail", "restore", s.known["$backup"])
		s.has(elsewhere.run("toolrail", "call", "--agent", "ada", "memory", "operation=read", "key=colour"), "teal")
		s.has(elsewhere.run("toolrail", "audit", "verify"), "verifies")
	}},
}
