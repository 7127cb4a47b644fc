package workspace

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// fromGit returns a pattern of git's as doublestar reads it, or "" if it matches nothing.
func fromGit(pattern string) string {
	var glob strings.Builder
	for rest := pattern; rest != ""; {
		piece, after := rest[:1], rest[1:]
		switch piece {
		case `\`:
			if after == "" {
				return ""
			}
			piece, after = strings.Replace(rest[:2], `\/`, "/", 1), rest[2:]
		case "{", "}": // Plain characters to git.
			piece = `\` + piece
		case "[":
			if piece, after = bracket(after); piece == "" {
				return ""
			}
		case "*":
			after = strings.TrimLeft(after, "*")
			several := len(rest)-len(after) > 1 && (rest == pattern || strings.HasSuffix(glob.String(), "/"))
			if several && after == "" { // To git that is what a folder holds, and not the folder.
				piece = "**/*"
			} else if several && after[0] == '/' {
				piece = "**"
			}
		}
		glob.WriteString(piece)
		rest = after
	}
	if strings.HasSuffix(glob.String(), "/") {
		return ""
	}
	return glob.String()
}

var className = regexp.MustCompile(`^\[:([^\]]{0,20}):\]`)

// classes holds the ends of each named class's ranges.
var classes = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "  \t\t", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "  \t\n\r\r", "upper": "AZ", "xdigit": "09AFaf",
}

// bracket translates the set that follows a [, and returns what comes after it.
// A set may start with ] and hold named classes, and never matches a slash.
func bracket(s string) (set, rest string) {
	var ranges strings.Builder
	add := func(low, high rune) {
		for _, r := range [][2]rune{{low, min(high, '/'-1)}, {max(low, '/'+1), high}} {
			if r[0] <= r[1] {
				fmt.Fprintf(&ranges, `\%c-\%c`, r[0], r[1])
			}
		}
	}
	next := func() rune {
		r, size := utf8.DecodeRuneInString(strings.TrimPrefix(s, `\`))
		s = strings.TrimPrefix(s, `\`)[size:]
		return r
	}
	if s != "" && (s[0] == '!' || s[0] == '^') {
		s = s[1:]
		ranges.WriteString("^/")
	}
	for first := true; s != "" && (first || s[0] != ']'); first = false {
		if named := className.FindStringSubmatch(s); named != nil {
			ends, known := classes[named[1]]
			if !known {
				return "", ""
			}
			for s = s[len(named[0]):]; ends != ""; ends = ends[2:] {
				add(rune(ends[0]), rune(ends[1]))
			}
			continue
		}
		low := next()
		if len(s) > 1 && s[0] == '-' && s[1] != ']' {
			s = s[1:]
			add(low, max(low, next()))
		} else {
			add(low, low)
		}
	}
	if s == "" || ranges.Len() == 0 {
		return "", ""
	}
	return "[" + ranges.String() + "]", s[1:]
}
