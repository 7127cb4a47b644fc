package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"toolrail/internal/testkit"
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	testkit.Check(t, err)
	reference, err := filepath.Glob("../docs/reference/*.md")
	testkit.Check(t, err)
	pages = append(pages, reference...)
	code, link, unkept := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`"), regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, "../README.md") {
		content, err := os.ReadFile(page)
		testkit.Check(t, err)
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(string(content), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			linked, _ := os.ReadFile(target)
			headings := strings.ReplaceAll(unkept.ReplaceAllString(strings.ToLower(string(linked)), ""), " ", "-")
			if _, err := os.Stat(target); err != nil || m[2] != "" && !strings.Contains(headings, "#-"+m[2]+"\n") {
				t.Errorf("%s has a dead link: %s", page, m[0])
			}
		}
	}
}
