package skill_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"toolrail/internal/source/skill"
	"toolrail/internal/testkit/fuzzkit"
)

// A skill reads the same with a mark and CRLF, in memory that its size bounds.
func FuzzParse(f *testing.F) {
	const start = "---\nname: a-b\ndescription: >\n  Does it\n"
	aliases := "a0: &a0 [x, x]\n"
	for i := 1; i < 17; i++ {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for _, rest := range []string{
		"allowed-tools: Read, Bash(git add:*)\nuser-invocable: false", "metadata: {toolrail: {os: [linux], requires: {bins: [git]}}}",
		aliases + "allowed-tools: *a16", aliases + "metadata: {toolrail: {os: *a16}}", "allowed-tools: " + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000),
	} {
		f.Add(start + rest + "\n---\nThe body.")
	}
	f.Fuzz(func(t *testing.T, content string) {
		var s *skill.Skill
		var err error
		fuzzkit.Within(t, 2<<20+min(20_000*len(content), 200<<20), func() { s, err = skill.Parse([]byte(content)) })
		if err != nil || strings.ContainsAny(content, "\r\uFEFF\uFFFD") {
			return
		}
		if saved, err := skill.Parse([]byte("\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n"))); err != nil || !reflect.DeepEqual(saved, s) {
			t.Fatalf("%q is %+v, and as Windows saves it %+v: %v", content, s, saved, err)
		}
	})
}
