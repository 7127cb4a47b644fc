package main

import (
	"fmt"

	"toolrail/internal/wire"
)

// A job is a call. Its name gives the usual size, which the scale multiplies.
type job struct {
	name, tool, want string
	args             func(*inputs) string
	prepare          func(*inputs, door)
}

func just(args string) func(*inputs) string { return func(*inputs) string { return args } }

func with(args func(*inputs) object) func(*inputs) string {
	return func(in *inputs) string { return encode(args(in)) }
}

// having makes a number of another job's calls first, times the scale.
func having(n int, tool string, args func(*inputs) string) func(*inputs, door) {
	return func(in *inputs, call door) {
		for range n * in.scale {
			call(tool, args(in), "")
		}
	}
}

var (
	rows  = with(func(in *inputs) object { return object{"rows": in.rows()} })
	query = with(func(in *inputs) object { return object{"query": in.words(4)} })
	fact  = with(func(in *inputs) object { return object{"fact": in.words(14)} })
	task  = with(func(in *inputs) object {
		return object{"action": "add", "title": in.words(6), "description": in.words(40)}
	})
	sheet = with(func(in *inputs) object {
		return object{"action": "generateRubricSpreadsheet", "title": "sheet", "template_type": "tracker", "file_name_hint": fmt.Sprint("sheet", in.next()),
			"columns": list(8, word), "rows": list(500*in.scale, func(int) []string { return list(8, func(int) string { return in.words(2) }) })}
	})
)

func guide(format string) func(*inputs) string {
	return with(func(in *inputs) object {
		return object{"action": "generateStudyGuide", "topic": "guide", "format": format, "file_name_hint": fmt.Sprint("guide", in.next()),
			"learning_objectives": list(20*in.scale, func(int) string { return in.words(20) }), "examples": list(20*in.scale, func(int) string { return in.words(120) })}
	})
}

// made has a document generated, and moves it to a known name.
func made(name string, args func(*inputs) string) func(*inputs, door) {
	return func(in *inputs, call door) {
		if !in.has(name) {
			call("document-generator", args(in), "")
			call("bash", encode(object{"command": fmt.Sprintf(`mv "$(find . -name '*%d*%s' | head -1)" %s`, in.count, name[1:], name)}), "")
		}
	}
}

var cases = []job{
	{"`read` 100 KB", "read", "", just(`{"path":"long.txt"}`), nil},
	{"`write` 100 KB", "write", "out.txt", with(func(in *inputs) object { return object{"path": "out.txt", "content": in.text(100 << 10 * in.scale)} }), nil},
	{"`edit` 100 KB", "edit", "long.txt", with(func(in *inputs) object {
		return object{"path": "long.txt", "old_string": "marker-", "new_string": fmt.Sprint("marker-", in.next())}
	}), nil},
	{"`glob` 1,000 files", "glob", "needle.go", just(`{"pattern":"**/need*.go"}`), nil},
	{"`grep` 1,000 files", "grep", "needle.go", just(`{"pattern":"Find\\w+Needle\\d+","path":"src"}`), nil},
	{"`grep` them, with no literal", "grep", "needle.go", just(`{"pattern":"[A-Z]\\w{5}\\d{2}\\b","path":"src"}`), nil},
	{"`bash`, 10 KB of output", "bash", "", with(func(in *inputs) object {
		return object{"command": fmt.Sprint("head -c ", 10<<10*in.scale, " long.txt")}
	}), nil},
	{"`code_execution`, 10 tool calls", "code_execution", "done", with(func(in *inputs) object {
		return object{"language": "python", "code": fmt.Sprintf("for _ in range(%d): tools.read(path='src/needle.go')\nprint('done')", 10*in.scale)}
	}), nil},
	{"A module, 200 rows", "count_rows", "counted", rows, nil},
	{"An endpoint, 200 rows", "post_rows", "received", rows, nil},
	{"An attached tool of 100, 200 rows", "m__tool7", "answer", rows, nil},
	{"`tool_search` 100 tools", "tool_search", "", query, nil},
	{"`schema.validate` 200 rows", "schema.validate", "true", with(func(in *inputs) object {
		return object{"schema": wire.Raw(rowsSchema), "instance": object{"rows": in.rows()}}
	}), nil},
	{"`web_fetch` 90 KB", "web_fetch", "", with(func(in *inputs) object { return object{"url": fmt.Sprint(in.services.URL, "/page?", in.next())} }), nil},
	{"`browser`, open and snapshot it", "browser", "The heading", with(func(in *inputs) object {
		return object{"action": "steps", "steps": []object{{"action": "open", "url": in.services.URL + "/page"}, {"action": "snapshot"}}}
	}), nil},
	{"`memory_recall` 1,000 facts", "memory_recall", "", query, having(1000, "memory_store", fact)},
	{"`memory_store` one more", "memory_store", "", fact, nil},
	{"`memory_timeline`", "memory_timeline", "", just(`{}`), nil},
	{"`knowledge_ingest` 100 KB", "knowledge_ingest", "", with(func(in *inputs) object {
		return object{"collection": "new", "files": []object{{"fileName": fmt.Sprint(in.next(), ".md"), "content": in.text(100 << 10 * in.scale)}}}
	}), nil},
	{"`knowledge_search` 4 MB", "knowledge_search", ".go", with(func(in *inputs) object { return object{"query": in.words(4), "collection": "code"} }),
		func(_ *inputs, call door) { call("knowledge_ingest", `{"path":"src","collection":"code"}`, "") }},
	{"`tasks`, search 1,000", "tasks", "", with(func(in *inputs) object { return object{"action": "search", "query": in.words(2)} }), having(1000, "tasks", task)},
	{"`tasks`, add one", "tasks", "task_", task, nil},
	{"`cron`, add one", "cron", "nightly", just(`{"action":"add","job":{"name":"nightly","schedule":{"kind":"cron","expr":"0 3 29 2 *"},"payload":{"tool":"health"}}}`), nil},
	{"`outbound_message` 1 KB", "outbound_message", "", with(func(in *inputs) object { return object{"message": in.text(1000 * in.scale)} }), nil},
	{"Make a sheet of 500 rows", "document-generator", ".xlsx", sheet, nil},
	{"`office`, read it", "office", "", just(`{"action":"read","path":"a.xlsx"}`), made("a.xlsx", sheet)},
	{"`office`, edit it", "office", "", just(`{"action":"edit","path":"a.xlsx","output_path":"b.xlsx","edits":[{"sheet":"Tracker","cell":"B5","value":7}]}`), made("a.xlsx", sheet)},
	{"Make a DOCX of 3,000 words", "document-generator", ".docx", guide("docx"), nil},
	{"`office`, read that", "office", "", just(`{"action":"read","path":"a.docx"}`), made("a.docx", guide("docx"))},
	{"Make it a PDF", "document-generator", ".pdf", guide("pdf"), nil},
	{"`read` that", "read", "", just(`{"path":"a.pdf"}`), made("a.pdf", guide("pdf"))},
	{"`doc_panel` 10 KB", "doc_panel", "", with(func(in *inputs) object { return object{"title": "A panel", "content": in.text(10 << 10 * in.scale)} }), nil},
	{"`sag`, 100 KB of sound", "sag", "said.mp3", just(`{"text":"Hello","output_path":"said.mp3"}`), nil},
	{"`skills`, list 20", "skills", "skill-1", just(`{"action":"list"}`), nil},
	{"`os_docs`, a search", "os_docs", "", just(`{"action":"search","query":"approval expires"}`), nil},
	{"`wih`, open on 1,000 files", "wih", "wih_", just(`{"action":"open","title":"A copy"}`), nil},
}
