package lms_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"toolrail/internal/source/registryfile"
	"toolrail/internal/testkit"
	"toolrail/tool"
)

// standIn answers as Canvas's API documentation says. What it does not know, it echoes.
func standIn(t *testing.T) string {
	throttled := false
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		self := "http://" + r.Host
		if (r.Header.Get("Authorization") == "Bearer made-up-token") == (r.URL.Path == "/store") {
			t.Errorf("%s came with the wrong credential", r.URL)
		}
		body, _ := io.ReadAll(r.Body)
		switch path := strings.TrimPrefix(r.URL.Path, "/api/v1/courses"); r.Method + " " + path {
		case "GET ":
			if r.URL.Query().Get("page") == "" {
				w.Header().Set("Link", fmt.Sprintf(`<%s/x>; rel="current",<%[1]s/api/v1/courses?page=b>; rel="next"`, self))
				fmt.Fprint(w, `[{"id":9007199254740993}]`)
			} else if throttled = !throttled; throttled {
				http.Error(w, "403 Forbidden (Rate Limit Exceeded)", http.StatusForbidden)
			} else {
				fmt.Fprint(w, `[{"id":2}]`)
			}
		case "GET /1/modules", "GET /1/pages", "GET /1/assignments":
			fmt.Fprintf(w, `[{"id":3,"name":%q}]`, r.URL.Query().Get("search_term"))
		case "GET /1/files", "GET /2/modules":
			http.NotFound(w, r)
		case "GET /1/pages/page_id:5":
			fmt.Fprint(w, `{"url":"intro"}`)
		case "POST /1/files":
			fmt.Fprintf(w, `{"upload_url":"%s/store","upload_params":{"key":"k"}}`, self)
		case "POST /store":
			if at := strings.Index(string(body), `name="key"`); at < 0 || at > strings.Index(string(body), "hello") {
				t.Errorf("got the upload %s", body)
			}
			http.Redirect(w, r, "/confirm", http.StatusMovedPermanently)
		case "GET /confirm":
			fmt.Fprint(w, `{"id":77}`)
		default:
			fmt.Fprintf(w, `{"id":4,"to":"%s %s","sent":%s}`, r.Method, path, body)
		}
	}))
	t.Cleanup(s.Close)
	return s.URL
}

func TestEveryEntryOfTheRealRegistryRuns(t *testing.T) {
	for _, program := range []string{"git", "chromium", "Xvfb", "xterm"} {
		testkit.Need(t, program)
	}
	path := testkit.Data(t, "seeds/allternit/tool_registry.json")
	entries, err := registryfile.Read(path)
	testkit.Check(t, err)
	r, ran := testkit.New(t, fmt.Sprintf("registries: [%q]\ncanvasLMS: {url: %q, key: made-up-token}\ndesktop: {programs: [[xterm, -e, cat]]}", path, standIn(t))), map[string]bool{}
	run := func(id, args string) string {
		result, err := r.Call(id, args)
		for try := 0; try < 3 && tool.CodeOf(err) == tool.CodeApprovalRequired; try++ {
			r.Approve(tool.AsError(err).ApprovalID, false)
			result, err = r.Call(id, args)
		}
		if ran[id] = true; err != nil {
			t.Fatalf("%s: %v", id, err)
		}
		return string(result.Value)
	}
	r.Write("f.txt", "hello")
	const named = `"file_name_hint":"a","include_timestamp_in_filename":false}`
	for _, c := range [][3]string{
		{"canvas.list.courses", `{}`, `"courses":[{"id":9007199254740993},{"id":2}]`},
		{"canvas.list.modules", `{"course_id":1,"search_term":null}`, `"modules":[{"id":3`},
		{"canvas.search.course", `{"course_id":1,"query":"a&b"}`, `"title":"a&b"`},
		{"canvas.create.module", `{"course_id":1,"name":"M","published":true}`, `"PUT /1/modules/4"`},
		{"canvas.create.page", `{"course_id":1,"title":"T","body":"B"}`, `"wiki_page":{`},
		{"canvas.create.assignment", `{"course_id":1,"name":"A"}`, `"submission_types":["online_upload"],"published":false`},
		{"canvas.add.module.item", `{"course_id":1,"module_id":4,"title":"T","type":"Page","content_id":5}`, `"page_url":"intro"`},
		{"canvas.publish.module", `{"course_id":1,"module_id":4,"published":false}`, `{"module":{"published":false}}`},
		{"canvas.upload.file", `{"course_id":1,"name":"f.txt","content":"f.txt"}`, `"data":{"id":77}`},
		{"canvas.upload.file", `{"course_id":1,"name":"f.txt","content":"aGVsbG8="}`, `"data":{"id":77}`},
		{"document-generator", `{"action":"createCanvasModule","course_id":"1","module_name":"Week 1"}`, `"name":"Week 1"`},
		{"document-generator", `{"action":"generateStudyGuide","topic":"Cells",` + named, `"a.docx"`},
		{"document-generator", `{"action":"generateRubricSpreadsheet",` + named, `"a.xlsx"`},
		{"office.docx.write", `{"path":"a.docx","output_path":"b.docx","patches":[{"op":"replace","target":"Cells","value":"Atoms"}]}`, `"tracked":true`},
		{"office.docx.read", `{"path":"b.docx"}`, `# Atoms`},
		{"office.xlsx.write", `{"path":"a.xlsx","output_path":"b.xlsx","edits":[{"sheet":"Rubric","cell":"F3","value":4}]}`, `"ok":true`},
		{"office.xlsx.read", `{"path":"b.xlsx","sheet":null}`, `["Total score","4"]`},
		{"fs.write", `{"path":"d/f","content":"needle"}`, `"ok":true`},
		{"fs.read", `{"path":"d/f"}`, `needle`},
		{"fs.list", `{"path":"d"}`, `["f"]`},
		{"grep.search", `{"pattern":"need+le"}`, `d/f:1:needle`},
		{"schema.validate", `{"schema":{"required":["a"]},"instance":{}}`, `"valid":false`},
		{"shell.run", `{"command":"git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm first"}`, `"exit_code":0`},
		{"git.worktree", `{"op":"list","path":"."}`, r.Workspace},
		{"agent-browser.automation", `{"action":"open","url":"about:blank"}`, `"success":true`},
		{"desktop.cowork.connect", `{"endpoint_ref":"private"}`, `"session_id":"private"`},
		{"desktop.screenshot", `{"session_id":"private","scope":"full"}`, `"ok":true`},
		{"desktop.click", `{"session_id":"private","x":50,"y":50}`, `"ok":true`},
		{"desktop.type", `{"session_id":"private","text":"a"}`, `"ok":true`},
		{"desktop.hotkey", `{"session_id":"private","keys":["ctrl","j"]}`, `"ok":true`},
		{"desktop.wait", `{"session_id":"private","seconds":0.1}`, `"ok":true`},
		{"computer", `{"toolset":"computer","member":"screenshot"}`, `"is_error":false`},
	} {
		testkit.Contains(t, run(c[0], c[1]), c[2])
	}
	r.Must("git.worktree", `{"op":"list","path":"."}`) // Its entry asks for no approval, though that of shell.run does.
	wih := regexp.MustCompile(`wih_[a-z0-9]{12}`).FindString(run("wih", `{"action":"open"}`))
	run("write", `{"path":"landed","content":"yes"}`)
	run("wih", `{"action":"close","wih_id":"`+wih+`"}`)
	testkit.Contains(t, run("autoland", `{"wih_id":"`+wih+`"}`), `"success":true`)
	for _, e := range entries {
		if !ran[e.ID] || len(entries) != 30 || r.Read("landed") != "yes" {
			t.Errorf("%s, of %d entries, was not run", e.ID, len(entries))
		}
	}
	r.Refused(tool.CodeNotFound, "canvas.list.modules", `{"course_id":2}`)
	r.Caller.Org = "rival"
	r.Refused(tool.CodeUnavailable, "canvas.list.courses", nil)
}
