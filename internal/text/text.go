// Package text decodes, shortens and escapes text that came from elsewhere.
package text

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decoder turns text that starts with a byte-order mark into UTF-8 without
// one, and leaves any other bytes alone.
func Decoder() transform.Transformer { return xunicode.BOMOverride(transform.Nop) }

// Decode applies [Decoder] to a whole file.
func Decode(file []byte) []byte {
	if len(file) == 0 || file[0] < 0xEF { // No mark starts lower; spare the copy.
		return file
	}
	out, _, _ := transform.Bytes(Decoder(), file) // It replaces what it cannot decode.
	return out
}

// Cut returns at most n bytes from the start of s, ending on a whole character.
func Cut[T ~string | ~[]byte](s T, n int) T {
	if len(s) <= n {
		return s
	}
	for back := 0; back < utf8.UTFMax-1 && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// Short is [Cut] with an ellipsis where something was left out.
func Short(s string, n int) string {
	if len(s) <= n {
		return s
	}
	return Cut(s, n) + "…"
}

// Line makes s safe to show on one line: control codes, direction marks and
// other invisible characters are spelled out.
func Line(s string) string { return escape(s, "") }

// Block is [Line] for text whose line breaks and tabs should stay.
func Block(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case strings.ContainsRune(keep, r) || visible(r):
			b.WriteRune(r)
		case r == '\n':
			b.WriteString(`\n`)
		case r > 0xFFFF:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return b.String()
}

func visible(r rune) bool {
	return unicode.IsGraphic(r) && !unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}

// Position returns the 1-based line and column of a byte offset.
func Position(file []byte, offset int) (line, column int) {
	before := file[:min(offset, len(file))]
	return bytes.Count(before, []byte("\n")) + 1, len(before) - bytes.LastIndexByte(before, '\n')
}

// Join lists values for a message.
func Join[T ~string](values []T) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = string(v)
	}
	return strings.Join(words, ", ")
}

// ShellWord quotes a text, so that a POSIX shell takes it as one word and interprets none of it.
func ShellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
