package store

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAnyBytesSurviveAsText(t *testing.T) {
	dice, parts := rand.New(rand.NewPCG(1, 2)), []string{"a", "00", "\x00", "\xff", "\xef", "\xb7", "\x90", escapeMark, "é", "\uFFFD"}
	for range 5000 {
		var s string
		for range dice.IntN(8) {
			s += parts[dice.IntN(len(parts))]
		}
		if stored := escape(s); !utf8.ValidString(stored) || strings.Contains(stored, "\x00") || unescape(stored) != s {
			t.Fatalf("%q is stored as %q, and read as %q", s, stored, unescape(stored))
		}
	}
}
