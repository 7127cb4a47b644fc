package files

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"toolrail/tool"
)

// maxNeedles bounds the passes made over a file before the expression runs.
const maxNeedles = 8

// A matcher is an expression, with plain strings of which every matching line
// holds one. Looking for those first is many times faster than the expression.
type matcher struct {
	*regexp.Regexp
	needles  []needle
	automata sync.Pool
}

func newMatcher(pattern string, literal, ignoreCase bool) (*matcher, error) {
	if literal {
		pattern = regexp.QuoteMeta(pattern)
	}
	flags := syntax.Perl
	if ignoreCase {
		flags |= syntax.FoldCase
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil {
		return nil, tool.Invalidf("$.pattern: %w", err).WithHint("It is RE2, with no look-around or back-references. For plain text, set literal.")
	}
	needles := required(tree)
	if len(needles) == 1 && bytes.Contains(needles[0].text, []byte("\n")) {
		return nil, tool.Invalidf("$.pattern holds a line break, and is matched against one line at a time").WithHint("Search for one line, with context.")
	}
	m := &matcher{needles: needles}
	if m.Regexp, err = regexp.Compile(tree.String()); err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	m.automata.New = func() any { return newAutomaton(program) }
	return m, err
}

// required returns strings of which any match of re holds one, or nil.
func required(re *syntax.Regexp) (needles []needle) {
	switch re.Op {
	case syntax.OpLiteral:
		return literalNeedle(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return required(re.Sub[0])
	case syntax.OpRepeat:
		if re.Min > 0 {
			return required(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := required(sub); worth(other) > worth(needles) {
				needles = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := required(sub)
			if needles = append(needles, some...); some == nil || len(needles) > maxNeedles {
				return nil
			}
		}
	}
	return needles
}

// worth rates needles by their shortest, which lets the most lines through.
func worth(needles []needle) int {
	if needles == nil {
		return 0
	}
	shortest := slices.MinFunc(needles, func(a, b needle) int { return len(a.text) - len(b.text) })
	return 2*maxNeedles*len(shortest.text) - len(needles)
}

// A needle is a string to look for by its rarest byte.
type needle struct {
	text []byte
	fold bool // text is in lower case, and matches either.
	rare int
}

// literalNeedle takes a literal's longest run that comparing bytes can find.
// That leaves out U+FFFD, which matches any invalid byte, and, if case is
// ignored, letters with a form outside ASCII, such as k and the kelvin sign.
func literalNeedle(runes []rune, fold bool) []needle {
	runs := strings.FieldsFunc(string(runes), func(r rune) bool {
		other := unicode.SimpleFold(r)
		return r == utf8.RuneError || fold && other != r && max(r, other, unicode.SimpleFold(other)) > unicode.MaxASCII
	})
	if len(runs) == 0 {
		return nil
	}
	n := needle{text: []byte(slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) })), fold: fold}
	if fold {
		n.text = bytes.ToLower(n.text)
	}
	for i, c := range n.text {
		if rarity(c) > rarity(n.text[n.rare]) {
			n.rare = i
		}
	}
	return []needle{n}
}

// rarity ranks a byte by how seldom source code and prose use it.
func rarity(c byte) int {
	const common = " et\tarnsoi0cl,du.p()fm/_1\"g=xhb2v:y{}"
	if i := strings.IndexByte(common, c); i >= 0 {
		return i
	}
	return len(common)
}

// index returns where the needle first stands in b, or -1.
func (n *needle) index(b []byte) int {
	c := n.text[n.rare]
	first := n.indexBy(b, c)
	if n.fold && 'a' <= c && c <= 'z' {
		if first >= 0 {
			b = b[:first+len(n.text)]
		}
		if upper := n.indexBy(b, c-'a'+'A'); upper >= 0 {
			return upper
		}
	}
	return first
}

func (n *needle) indexBy(b []byte, c byte) int {
	last := len(b) - len(n.text)
	for start, misses := 0, 0; start <= last; start, misses = start+1, misses+1 {
		if !n.fold && misses > 8+start/32 { // The byte is not rare here.
			if i := bytes.Index(b[start:], n.text); i >= 0 {
				return start + i
			}
			break
		}
		i := bytes.IndexByte(b[start+n.rare:last+n.rare+1], c)
		if i < 0 {
			break
		}
		start += i
		if here := b[start : start+len(n.text)]; n.fold && here[0]|0x20 == n.text[0]|0x20 && bytes.EqualFold(here, n.text) || bytes.Equal(here, n.text) {
			return start
		}
	}
	return -1
}
