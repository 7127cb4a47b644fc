package parse

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"toolrail/internal/text"
	"toolrail/tool"
)

// A word is one argument.
type word struct {
	// text is its value if that is known, and otherwise how it was written.
	text  string
	known bool
	// pattern says that only the names of files keep it from being known.
	pattern bool
}

func wordOf(w *syntax.Word) word {
	if w == nil {
		return word{known: true}
	}
	var value strings.Builder
	known, inert := true, true
	for i, part := range w.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			inert = inert && (i > 0 || !strings.HasPrefix(part.Value, "~"))
			known = unescape(&value, part.Value, "") && known
		case *syntax.SglQuoted:
			value.WriteString(singleQuoted(part))
		case *syntax.DblQuoted:
			inert = literals(&value, part.Parts, "$`\"\\") && inert
		default:
			inert = false
		}
	}
	if s := value.String(); inert && (known || s == "[" || s == "{}") {
		return word{text: s, known: true}
	}
	return word{text: written(w, inert), pattern: inert}
}

// written returns a word as it was typed, but for the commands in it, which are effects of their own.
func written(w *syntax.Word, whole bool) string {
	var b strings.Builder
	var write func(parts []syntax.WordPart)
	write = func(parts []syntax.WordPart) {
		for _, part := range parts {
			if b.Len() > 1000 && !whole {
				return
			}
			if quoted, ok := part.(*syntax.DblQuoted); ok && !whole {
				write(quoted.Parts)
			} else if part.End().Offset()-part.Pos().Offset() > 200 && !whole {
				b.WriteString("$(…)")
			} else {
				_ = syntax.NewPrinter().Print(&b, part) // It prints any part.
			}
		}
	}
	if write(w.Parts); whole {
		return b.String()
	}
	return text.Short(b.String(), 1000)
}

func singleQuoted(q *syntax.SglQuoted) string {
	if !q.Dollar {
		return q.Value
	}
	value, _ := expand.Literal(nil, &syntax.Word{Parts: []syntax.WordPart{q}}) // Which only reads escapes.
	return value
}

// literals writes quoted parts, and reports whether they hold no expansion.
func literals(into *strings.Builder, parts []syntax.WordPart, escapable string) bool {
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			return false
		}
		unescape(into, lit.Value, escapable)
	}
	return true
}

// unescape writes a literal without the backslashes before escapable
// characters, or before any if that is empty. It reports whether it is no pattern.
func unescape(into *strings.Builder, literal, escapable string) (plain bool) {
	plain = true
	for i := 0; i < len(literal); i++ {
		switch c := literal[i]; {
		case c == '\\' && i+1 < len(literal) && (escapable == "" || strings.IndexByte(escapable, literal[i+1]) >= 0):
			i++
		case c == '*' || c == '?' || c == '[':
			plain = false
		case c == '{': // Braces expand only around a list or a range, unlike those of HEAD@{1}.
			end := strings.IndexAny(literal[i+1:], "{}")
			plain = plain && end >= 0 && literal[i+1+end] == '}' && !strings.ContainsAny(literal[i:i+1+end], `,.\`)
		}
		into.WriteByte(literal[i])
	}
	return plain
}

func hereDocument(body *syntax.Word) word {
	var value strings.Builder
	if body != nil && !literals(&value, body.Parts, "$`\\") {
		return word{text: "<<…"}
	}
	return word{text: value.String(), known: true}
}

func commandEffect(words []word) tool.Effect {
	e := tool.Effect{Kind: tool.Exec, Command: make([]string, len(words))}
	for i, w := range words {
		if e.Command[i] = w.text; !w.known && !e.Unresolved {
			e.Unresolved, e.Known = true, i
		}
	}
	return e
}
