// Package reference writes the pages of this folder from the code, and fails when they are stale.
package reference

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"toolrail/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the pages")

const regenerate = "go test ./docs/reference -update"

func TestThePagesAgreeWithTheCode(t *testing.T) {
	rig := testkit.New(t, "")
	for name, write := range map[string]func(*page, *testkit.Rig){
		"tools.md": tools, "operations.md": operations, "settings.md": settings, "commands.md": commands,
	} {
		p := &page{t: t}
		p.line("<!-- Written from the code by: %s -->", regenerate)
		write(p, rig)
		if *update {
			testkit.Check(t, os.WriteFile(name, []byte(p.String()), 0o644))
		}
		kept, _ := os.ReadFile(name)
		if diff := cmp.Diff(strings.ReplaceAll(string(kept), "\r\n", "\n"), p.String()); diff != "" {
			t.Errorf("%s is stale; run: %s\n%s", name, regenerate, diff)
		}
	}
}

type page struct {
	strings.Builder
	t *testing.T
}

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *page) paragraph(format string, args ...any) { p.line("\n"+format, args...) }

// table writes nothing if there are no rows.
func (p *page) table(header string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	p.paragraph("| %s |\n|%s", header, strings.Repeat("---|", len(rows[0])))
	for _, row := range rows {
		p.line("| %s |", join(row, " | ", strings.NewReplacer("|", `\|`, "\n", " ").Replace))
	}
}

func join[T any](items []T, between string, word func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return strings.Join(words, between)
}

func code[T ~string](s T) string { return "`" + string(s) + "`" }

// prose keeps Markdown from acting on text that was not written for it, but for its code spans.
func prose(s string) string {
	parts := strings.Split(strings.TrimSpace(s), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer(`\`, `\\`, "*", `\*`, "<", `\<`, "$", `\$`, "__", `\_\_`, "](", `]\(`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
