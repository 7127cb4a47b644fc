package text_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"toolrail/internal/text"
)

func FuzzMatchAgreesWithRegexp(f *testing.F) {
	f.Add("a*a*ab", "aaab")
	f.Add("ab*ba", "aba")
	f.Add("**", "\n")
	f.Fuzz(func(t *testing.T, pattern, s string) {
		re, err := regexp.Compile(`(?s)\A` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `\z`)
		if err == nil && utf8.ValidString(s) && text.Match(pattern, s) != re.MatchString(s) {
			t.Fatalf("%q against %q: want %v", pattern, s, re.MatchString(s))
		}
	})
}

// Text reads the same in each encoding that has a mark, is cut between characters, and is shown with nothing that a terminal acts on.
func FuzzText(f *testing.F) {
	f.Add("é😀\r\n\x1b[2J\u202e\u200b", uint8(3))
	f.Add("\xef\xbb", uint8(1))
	f.Fuzz(func(t *testing.T, s string, n uint8) {
		if shown := text.Line(s); !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.C, unicode.Zl, unicode.Zp) }) {
			t.Fatalf("%q is shown as %q", s, shown)
		}
		cut := text.Cut(s, int(n))
		if len(cut) > int(n) || len(cut) < min(len(s), int(n)-3) || utf8.ValidString(s) && !utf8.ValidString(cut) {
			t.Fatalf("%q cut at %d is %q", s, n, cut)
		}
		if decoded := string(text.Decode([]byte(s))); !utf8.ValidString(s) {
			return
		} else if decoded != strings.TrimPrefix(s, "\uFEFF") {
			t.Fatalf("%q is read as %q", s, decoded)
		}
		var little, big []byte
		for _, unit := range utf16.Encode([]rune("\uFEFF" + s)) {
			little, big = append(little, byte(unit), byte(unit>>8)), append(big, byte(unit>>8), byte(unit))
		}
		for _, file := range [][]byte{little, big, []byte("\uFEFF" + s)} {
			if got := text.Decode(file); string(got) != s {
				t.Fatalf("%q is read as %q", file, got)
			}
		}
	})
}
