package generator_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/testkit"
	"toolrail/tool"
)

type args = map[string]any

func guide(name, format string) args {
	return args{
		"action": "generateStudyGuide", "topic": "Cell Biology", "format": format, "length": "short", "file_name_hint": name, "include_timestamp_in_filename": false,
		"learning_objectives": []string{"Describe the cell membrane", "Explain mitosis"}, "key_terms": []string{"nucleus: holds the cell’s DNA <&>", "mitochondria", "cytoplasm"},
	}
}

// convert has LibreOffice open files of the workspace, and save them in a folder named for a format.
func convert(t *testing.T, r *testkit.Rig, format string, names ...string) {
	t.Helper()
	profile := "-env:UserInstallation=file://" + filepath.Join(filepath.Dir(r.Workspace), "profile")
	cmd := exec.CommandContext(t.Context(), testkit.Need(t, "soffice"), append([]string{profile, "--headless", "--convert-to", format, "--outdir", format}, names...)...)
	cmd.Dir = r.Workspace
	if said, err := cmd.CombinedOutput(); err != nil || bytes.Contains(said, []byte("Error")) {
		t.Fatalf("%v: %s", err, said)
	}
}

func TestAnMCPClientMakesFilesThatLibreOfficeOpensAndFindsThemAgain(t *testing.T) {
	r := testkit.New(t, "")
	var picture bytes.Buffer
	testkit.Check(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 40, 20))))
	r.Write("p.png", picture.String())
	caller := func(agent string) func(string, args) string {
		session := r.Dial(r.Token(agent, tool.Agent), testkit.Generations[0], nil)
		return func(name string, in args) string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: in})
			if testkit.Check(t, err); result.IsError {
				t.Fatalf("%s: %s", name, testkit.JSON(result))
			}
			return result.Content[0].(*mcp.TextContent).Text
		}
	}
	call, other := caller("teacher"), caller("other")
	testkit.Contains(t, call("document-generator", guide("guide", "docx")), "space for a definition: 2", "No examples")
	call("document-generator", guide("native", "pdf"))
	call("document-generator", args{
		"action": "generatePhotoCardDeck", "title": "Solar System", "slide_count": 6, "deck_style": "photo_card", "include_timestamp_in_filename": false, "images": []string{"p.png"},
		"key_points": []string{"Mercury is closest to the Sun", "Venus is the hottest planet", "Mars: red from the iron oxide in its dust"}, "citations": []args{{"title": "Atlas", "url": "https://example.com/a"}},
	})
	sheets := map[string][][]string{
		"grade_calc": {{"=1+1", "8", "10", "25%"}, {"007", "30", "50", "75%"}, {"Later", "", "100", "50%"}},
		"rubric":     {{"Clarity", "Every step is clear to a reader who is new to it", "", "", "", "3"}, {"Sources", "", "", "", "", "4"}},
		"tracker":    {{"Read", "", "", "Done"}, {"Write"}},
		"study_plan": {{"Mon", "Cells", "1.5", "Done"}, {"Tue", "DNA", "2"}},
	}
	for name, rows := range sheets {
		call("document-generator", args{"action": "generateRubricSpreadsheet", "template_type": name, "rows": rows, "file_name_hint": name, "include_timestamp_in_filename": false})
	}
	call("office", args{"action": "edit", "path": "guide.docx", "output_path": "edited.docx", "patches": []args{{"op": "replace", "target": "1. Describe the cell membrane", "value": "1. Describe the cell wall"}}})
	convert(t, r, "pdf", "guide.docx", "edited.docx", "Solar_System.pptx", "grade_calc.xlsx", "rubric.xlsx", "tracker.xlsx", "study_plan.xlsx")
	convert(t, r, "docx", "edited.docx")
	for name, parts := range map[string][]string{
		"pdf/guide.pdf": {"Cell Biology", "cell’s DNA <&>"}, "native.pdf": {"Cell Biology", "cell’s DNA <&>"}, "docx/edited.docx": {"- Describe the cell membrane", "# Self-check\n\n1. Describe the cell wall\n"},
		"pdf/Solar_System.pdf": {"[Page 5]\nReferences", "iron oxide"}, "pdf/grade_calc.pdf": {"=1+1", "007", "points 63.33%", "grade 65.00%"},
		"pdf/rubric.pdf": {"Average score 3.5"}, "pdf/tracker.pdf": {"Progress 50.00%"}, "pdf/study_plan.pdf": {"planned 3.5", "done 1.5"},
	} {
		testkit.Contains(t, call("read", args{"path": name}), parts...)
	}
	testkit.Contains(t, call("knowledge_ingest", args{"path": "."}), `"skipped":1`)
	testkit.Contains(t, call("knowledge_search", args{"query": "Which planet is hottest?"}), "Solar_System.pptx#chunk-", "Slide 3")
	testkit.Contains(t, other("knowledge_search", args{"query": "Which planet is hottest?"}), "No passage")
	keep(t, r)
}

// keep copies the files to $TOOLRAIL_TEST_KEEP, for a person to look at.
func keep(t *testing.T, r *testkit.Rig) {
	if dir := os.Getenv("TOOLRAIL_TEST_KEEP"); dir != "" {
		testkit.Check(t, os.CopyFS(dir, os.DirFS(r.Workspace)))
	}
}

func TestOtherScriptsArePrintedByTheBrowser(t *testing.T) {
	testkit.Need(t, "chromium")
	r, in := testkit.New(t, ""), guide("world", "pdf")
	in["topic"], in["examples"] = "細胞生物学 🧬", []string{"Клетка <b>", "الخلية هي وحدة الحياة"}
	r.Must("document-generator", in)
	testkit.Contains(t, r.Must("read", args{"path": "world.pdf"}).Text, "細胞", "Клетка <b>")
	keep(t, r)
}

func TestNothingIsOverwrittenOrLost(t *testing.T) {
	r := testkit.New(t, "")
	r.Write("x.docx", "mine")
	testkit.Contains(t, r.Must("document-generator", guide("../x", "docx")).String(), `"file_name":"x_2.docx"`)
	r.Must("document-generator", args{"action": "generatePhotoCardDeck", "slide_count": 4, "key_points": strings.Fields("k1 k2 k3 k4 k5 k6 k7"), "include_timestamp_in_filename": false})
	got := r.Must("read", args{"path": "Untitled_Deck.pptx"}).Text
	if testkit.Contains(t, got, strings.Fields("k1 k2 k3 k4 k5 k6 k7")...); strings.Count(got, "[Slide") != 4 || r.Read("x.docx") != "mine" {
		t.Errorf("got %s", got)
	}
	r.Refused(tool.CodeInvalidArguments, "document-generator", args{"action": "generateRubricSpreadsheet", "formulas": args{"x": `=WEBSERVICE(A1)`}})
}

func TestTheBridgeNestsWhatTheToolTakesFlat(t *testing.T) {
	var asked string
	standIn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		asked = r.URL.Path + " " + r.Header.Get("X-API-Key") + " " + string(body)
		fmt.Fprint(w, `{"request_id":"r1","file_name":"f.docx","sharepoint_file_url":null}`)
	}))
	defer standIn.Close()
	t.Setenv("DOCUMENT_GENERATOR_URL", standIn.URL)
	t.Setenv("DOCUMENT_GENERATOR_API_KEY", "made-up-key")
	got := testkit.New(t, "").Must("document-generator", args{"action": "generateStudyGuide", "title": "T", "file_name_hint": "f", "course_id_meta": "9"})
	testkit.Contains(t, got.String(), `"success":true`, `"request_id":"r1"`)
	testkit.Contains(t, asked, "/actions/generateStudyGuide made-up-key ", `"topic":"T"`, `"output":{"file_name_hint":"f"}`, `"request_meta":{"course_id":"9"}`)
}
