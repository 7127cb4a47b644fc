package knowledge

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

// Chunks keep to their size, are whole characters, and hold all of the text in order.
func FuzzChunks(f *testing.F) {
	f.Add("# A\nOne. Two, and three。四五六七八九十\n\n```\n# no\n```\n| a |\n|---|\n"+strings.Repeat("| row |\n", 9), uint8(30), uint8(8))
	f.Add(strings.Repeat("😀", 40), uint8(0), uint8(200))
	f.Fuzz(func(t *testing.T, document string, size, overlap uint8) {
		if !utf8.ValidString(document) || strings.Contains(document, "[") { // A page's mark is left out.
			return
		}
		c := chunker{size: 16 + int(size), structured: size%2 == 0}
		c.overlap = int(overlap) % (c.size / 2)
		rest := strings.Join(strings.Fields(document), "")
		for _, chunk := range c.split(document) {
			if !utf8.ValidString(chunk.body) || len(chunk.body) > c.size*3/2 {
				t.Fatalf("%q has the chunk %q", document, chunk.body)
			}
			for _, r := range chunk.body {
				if !unicode.IsSpace(r) {
					rest = strings.TrimPrefix(rest, string(r))
				}
			}
		}
		if rest != "" {
			t.Fatalf("of %q, %q is in no chunk", document, rest)
		}
	})
}
