package store

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8. Each such byte is stored
// as this noncharacter and two hexadecimal digits, and so are the mark's own bytes.
const escapeMark = "\uFDD0"

func escape(s string) string {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 && !strings.Contains(s, escapeMark) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 || s[:size] == escapeMark {
			fmt.Fprintf(&b, "%s%02x", escapeMark, s[0])
			size = 1 // The rest of a mark is then invalid too.
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

func unescape(s string) string {
	before, rest, _ := strings.Cut(s, escapeMark)
	b := []byte(before)
	for part := range strings.SplitSeq(rest, escapeMark) {
		digits := min(len(part), 2)
		b, _ = hex.AppendDecode(b, []byte(part[:digits])) // Only escape writes a mark.
		b = append(b, part[digits:]...)
	}
	return string(b)
}
