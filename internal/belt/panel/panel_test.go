package panel_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/tool"
)

type args = map[string]any

func TestADocumentIsItsAgentsAndIsShownInert(t *testing.T) {
	r := testkit.New(t, "")
	id := regexp.MustCompile(`doc_\w+`).FindString(r.Must("doc_panel", args{"title": "Plan", "content": "# Step <script>x</script>\n[a](https://example.com)"}).String())
	_, listed, _ := r.HTTP(r.Token("boss", tool.Approver), "GET /api/v1/panels", nil)
	view := "GET /console/panels/" + regexp.MustCompile(`"view":"(\w+)`).FindStringSubmatch(listed)[1]
	_, page, header := r.HTTP("", view, nil)
	if testkit.Contains(t, page+header.Get("Content-Security-Policy"), "<h1>Step", "sandbox; default-src 'none'"); strings.Contains(page, "script") || strings.Contains(page, "href") {
		t.Errorf("got %s", page)
	}
	r.Must("doc_panel", args{"action": "update", "id": id, "content": "100% done"})
	if status, _, _ := r.HTTP("", view, nil); status != http.StatusNotFound {
		t.Errorf("the old address got %d", status)
	}
	testkit.Contains(t, r.Must("doc_panel", args{"action": "search", "query": "0% D"}).String(), `"title":"Plan"`)
	r.Caller.Org = "rival"
	r.Refused(tool.CodeNotFound, "doc_panel", args{"action": "delete", "id": id})
	var made struct {
		Token string `json:"token"`
	}
	testkit.Check(t, r.Operate(t.Context(), "tokens.create", args{"name": "boss", "role": "admin", "org": "rival"}, &made))
	_, listed, _ = r.HTTP(made.Token, "GET /api/v1/panels", nil)
	testkit.Contains(t, listed, `"items":[]`)
}

func TestADocumentIsSavedToKnowledgeWhenAsked(t *testing.T) {
	r := testkit.New(t, "policy: {agents: {kept: {allowedActions: [doc_panel]}}}")
	search := func(query string) string {
		return r.Must("knowledge_search", args{"query": query, "ingestedOnly": true}).String()
	}
	r.Must("doc_panel", args{"title": "Draft", "content": "walrus"})
	testkit.Contains(t, search("walrus"), "No passage")
	made := r.Must("doc_panel", args{"title": "Plan", "type": "html", "content": "<p>café heron</p>", "saveToKnowledge": true, "knowledgeCollection": "plans"})
	testkit.Contains(t, search("heron"), "[Plan#chunk-1] in default/plans\ncafé heron")
	r.Must("doc_panel", args{"id": regexp.MustCompile(`doc_\w+`).FindString(made.String()), "content": "otter", "saveToKnowledge": true, "knowledgeCollection": "plans"})
	testkit.Contains(t, search("heron")+search("otter"), "No passage", "[Plan#chunk-1]")
	r.Must("doc_panel", args{"title": "Notes", "content": "# Birds\nwren", "saveToKnowledge": true})
	testkit.Contains(t, search("wren"), ": Birds")

	r.Caller.Agent = "kept"
	r.Refused(tool.CodeDenied, "doc_panel", args{"title": "Plan", "content": "x", "saveToKnowledge": true})
	testkit.Contains(t, r.Must("doc_panel", args{"action": "list"}).String(), `"items":[]`)
}
