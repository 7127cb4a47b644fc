package files

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// An automaton says whether a line matches, with one look at a table for each
// byte. The table is filled in as the text calls for it. It is for one goroutine.
type automaton struct {
	program *syntax.Prog
	states  []state
	known   map[string]int32
	// rows holds a row for each state: where each ASCII character leads, and then the line's end.
	// A state goes by the place of its row. Other characters are in wide.
	rows []int32
	wide map[[2]int32]int32
}

// A state is the instructions that have been reached, and what kind of character came last.
type state struct {
	reached []uint32
	last    rune
}

const (
	lineEnd = utf8.RuneSelf
	rowSize = lineEnd + 1
	// maxMoves bounds the table, which some expressions would grow without end.
	maxMoves = 200_000
)

// Besides a state, which is above 0, a move may lead to these.
const (
	unknown int32 = -iota
	matched
	unmatched
	tooBig
)

func newAutomaton(program *syntax.Prog) *automaton {
	a := &automaton{program: program, states: make([]state, 1), rows: make([]int32, rowSize), known: map[string]int32{}, wide: map[[2]int32]int32{}}
	a.intern(state{last: -1})
	return a
}

// match returns matched, unmatched or tooBig.
func (a *automaton) match(line []byte) int32 {
	at := int32(rowSize)
	for i := 0; at > 0; {
		for rows := a.rows; i < len(line) && line[i] < utf8.RuneSelf; i++ {
			next := rows[at+int32(line[i])]
			if next <= 0 {
				break
			}
			at = next
		}
		r, size := utf8.DecodeRune(line[i:])
		if i += size; size == 0 {
			r = -1
		}
		at = a.move(at, r)
	}
	return at
}

// move returns where a character leads, or with -1 the line's end.
func (a *automaton) move(from int32, r rune) int32 {
	if r >= utf8.RuneSelf {
		next := a.wide[[2]int32{from, r}]
		if next == unknown {
			if next = a.follow(a.states[from/rowSize], r); next != tooBig {
				a.wide[[2]int32{from, r}] = next
			}
		}
		return next
	}
	cell := from + (r+rowSize)%rowSize
	if a.rows[cell] == unknown {
		next := a.follow(a.states[from/rowSize], r) // It may move the rows.
		a.rows[cell] = next
	}
	return a.rows[cell]
}

// follow runs the program over one character. A match may also begin at it.
func (a *automaton) follow(from state, r rune) int32 {
	if len(a.rows)+len(a.wide) > maxMoves {
		return tooBig
	}
	to, seen := state{last: ' '}, make([]bool, len(a.program.Inst))
	for waiting := append(slices.Clone(from.reached), uint32(a.program.Start)); len(waiting) > 0; waiting = waiting[1:] {
		if seen[waiting[0]] {
			continue
		}
		seen[waiting[0]] = true
		switch inst := &a.program.Inst[waiting[0]]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			waiting = append(waiting, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			waiting = append(waiting, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(from.last, r) == 0 {
				waiting = append(waiting, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if r >= 0 && inst.MatchRune(r) {
				to.reached = append(to.reached, inst.Out)
			}
		}
	}
	if r < 0 {
		return unmatched
	} else if syntax.IsWordChar(r) {
		to.last = 'a'
	}
	slices.Sort(to.reached)
	to.reached = slices.Compact(to.reached)
	return a.intern(to)
}

func (a *automaton) intern(s state) int32 {
	name, _ := binary.Append([]byte{byte(s.last)}, binary.LittleEndian, s.reached) // Numbers always encode.
	if a.known[string(name)] == unknown {
		a.known[string(name)] = int32(len(a.rows))
		a.states, a.rows = append(a.states, s), append(a.rows, make([]int32, rowSize)...)
	}
	return a.known[string(name)]
}
