package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"toolrail/bench/internal/child"
	"toolrail/internal/wire"
)

// inputs is a made-up project, and the services around it. Its words are as unevenly common as a language's.
type inputs struct {
	scale     int
	workspace string
	services  *httptest.Server
	dice      *rand.Rand
	common    *rand.Zipf
	count     int
}

func newInputs(dir string, scale int) *inputs {
	in := &inputs{scale: scale, workspace: filepath.Join(dir, "project"), dice: rand.New(rand.NewPCG(*seed, 0))}
	in.common = rand.NewZipf(in.dice, 1.1, 4, 20_000)
	for i := range 1000 * scale {
		in.write(fmt.Sprintf("src/%s/%s/file%d.go", word(i%17), word(i%13), i), in.text(4<<10))
	}
	in.write("src/needle.go", "func FindTheNeedle42() {}\n")
	in.write("long.txt", in.text(100<<10*scale)+"marker-0\n")
	in.services = httptest.NewServer(in.handler())
	config := fmt.Sprintf(`
network: {allow: [%q]}
mcpServers: {m: {url: "%[2]s/mcp"}}
channels: {team: {webhook: "%[2]s/sink", secret: "a-secret-of-the-benchmark"}}
speech: {provider: openai, key: "a-key-of-the-benchmark", url: "%[2]s"}
registries: [tools.json]
policy: {global: {rules: [{tool: outbound_message, action: allow}]}}
`, in.services.Listener.Addr(), in.services.URL)
	if *database != "" {
		config += fmt.Sprintf("database: %s&search_path=%s\n", *database, filepath.Base(dir))
	}
	child.Write(filepath.Join(dir, "toolrail.yaml"), config)
	child.Write(filepath.Join(dir, "sum.ts"), "export async function execute(args: {rows: object[]}) { return {counted: args.rows.length} }\n")
	child.Write(filepath.Join(dir, "tools.json"), `{"tools": [
		{"id": "count_rows", "kind": "read", "safety_level": "safe", "entrypoint": "sum.ts", "inputs_schema": `+rowsSchema+`},
		{"id": "post_rows", "kind": "write", "safety_level": "safe", "entrypoint": "`+in.services.URL+`/sink", "inputs_schema": `+rowsSchema+`}]}`)
	for i := range 20 * scale {
		child.Write(filepath.Join(dir, "skills", fmt.Sprint("skill-", i), "SKILL.md"), fmt.Sprintf("---\nname: skill-%d\ndescription: %s\n---\n%s", i, in.words(12), in.text(2000)))
	}
	return in
}

const rowsSchema = `{"type":"object","required":["rows"],"properties":{"rows":{"type":"array","items":{"type":"object","required":["id"],"additionalProperties":false,` +
	`"properties":{"id":{"type":"integer","minimum":0},"name":{"type":"string","pattern":"^[a-z ]+$"}}}}}}`

func (in *inputs) write(name, content string) {
	child.Write(filepath.Join(in.workspace, name), content)
}

func (in *inputs) has(name string) bool {
	_, err := os.Stat(filepath.Join(in.workspace, name))
	return err == nil
}

// next returns a number that it has not returned before.
func (in *inputs) next() int { in.count++; return in.count }

func word(n int) (w string) {
	for n += 40; n > 0; n /= 40 {
		w += string("bdgkmprz"[n%8]) + string("aeiou"[n%40/8])
	}
	return w
}

func (in *inputs) words(n int) string {
	return strings.Join(list(n, func(int) string { return word(int(in.common.Uint64())) }), " ")
}

func (in *inputs) text(size int) string {
	var b strings.Builder
	for b.Len() < size {
		b.WriteString(in.words(4+in.dice.IntN(10)) + ".\n")
	}
	return b.String()
}

func list[T any](n int, item func(int) T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = item(i)
	}
	return all
}

type object = map[string]any

func encode(v any) string { return string(wire.Encode(v)) }

func (in *inputs) rows() []object {
	return list(200*in.scale, func(i int) object { return object{"id": i, "name": in.words(3)} })
}

// handler stands in for a site, an MCP server, a webhook and a speech service.
func (in *inputs) handler() http.Handler {
	page := "<!doctype html><title>A page</title><nav><a href=/>Home</a></nav><article><h1>The heading</h1>" + strings.Join(list(100*in.scale, func(i int) string {
		return fmt.Sprintf("<section><h2>%s</h2><p>%s <a href=/p%d>%s</a></p><ul><li><b>%s</b><li>%s</ul><table><tr><td>%s<td>%d</table></section>",
			in.words(3), in.text(600), i, in.words(2), in.words(4), in.words(9), in.words(2), i)
	}), "") + "</article>"
	tools := encode(object{"tools": list(100*in.scale, func(i int) object {
		return object{"name": fmt.Sprint("tool", i), "description": in.words(30), "inputSchema": wire.Raw(rowsSchema)}
	})})
	result, sound := encode(object{"content": []object{{"type": "text", "text": "answer " + in.text(10<<10*in.scale)}}}), in.text(100<<10*in.scale)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	mux.HandleFunc("POST /sink", func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		wire.WriteJSON(w, http.StatusOK, wire.Encode(object{"received": n}))
	})
	mux.HandleFunc("POST /audio/speech", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ID3", sound) })
	mux.HandleFunc("POST /mcp", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, _ := wire.Parse(body)
		answers := map[string]string{"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`, "tools/list": tools, "tools/call": result}
		if answer := answers[m.Method]; answer != "" {
			wire.WriteMessage(w, http.StatusOK, &wire.Message{ID: m.ID, Result: wire.Raw(answer)})
		} else if m.IsRequest() {
			wire.WriteMessage(w, http.StatusOK, &wire.Message{ID: m.ID, Error: wire.Errorf(wire.MethodNotFound, "Method not found")})
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	})
	return mux
}
