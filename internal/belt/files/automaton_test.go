package files

import (
	"math/rand/v2"
	"testing"
)

func TestTheAutomatonAgreesWithRegexp(t *testing.T) {
	dice := rand.New(rand.NewPCG(7, 8))
	some := func(most int, parts ...string) (s string) {
		for range dice.IntN(most) {
			s += parts[dice.IntN(len(parts))]
		}
		return s
	}
	for range 3000 {
		pattern := some(7, "a", "k", "é", ".", `\w`, `\W`, `\b`, `\B`, "^", "$", `\z`, "(?m:^)", "[^a]", `\pL`, "(a|b1)", "*", "+?", "?", "{2}", "|", `\x{FFFD}`)
		m, err := newMatcher(pattern, false, dice.IntN(2) == 0)
		if err != nil {
			continue
		}
		a := m.automata.Get().(*automaton)
		for range 30 {
			line := []byte(some(7, "a", "A", "b1", "é", "É", "\u212A", " ", "\r", "\xff", "\xc3", "\x00"))
			if got := a.match(line); got == tooBig || (got == matched) != m.Match(line) {
				t.Fatalf("%s on %q: %d", m, line, got)
			}
		}
	}
}

func TestAnExpressionWithTooManyStatesIsStillRight(t *testing.T) {
	m, _ := newMatcher(`a[ab]{20}c`, false, false)
	s, dice := scan{matcher: m, automaton: m.automata.Get().(*automaton)}, rand.New(rand.NewPCG(1, 1))
	for range 300 {
		line := make([]byte, 100)
		for i := range line {
			line[i] = "ab"[dice.IntN(2)]
		}
		if line = append(line, 'c'); s.matches(line) != m.Match(line) {
			t.Fatalf("%s", line)
		}
	}
	if size := len(s.automaton.rows); size < maxMoves || size > maxMoves+rowSize {
		t.Errorf("the table has %d cells", size)
	}
}
