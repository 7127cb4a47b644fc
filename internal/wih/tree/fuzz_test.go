package tree

import (
	"strings"
	"testing"
)

// A merge is the same either way round, keeps each side's new lines, and makes up none.
func FuzzMergeLines(f *testing.F) {
	f.Add("a\nb\nc\nd\ne", "A\nb\nc\nd\ne", "a\nb\nc\nd\ne\nf\n")
	f.Add("a\na\na\n", "a\na\n", "b\na\na\na\n")
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		if alone, ok := mergeLines(base, ours, base); !ok || alone != ours {
			t.Fatalf("%q changed to %q gives %q", base, ours, alone)
		}
		merged, ok := mergeLines(base, ours, theirs)
		if other, also := mergeLines(base, theirs, ours); ok != also || merged != other {
			t.Fatalf("it is %q one way, and %q the other", merged, other)
		}
		where := map[string]int{}
		for bit, file := range []string{base, ours, theirs, merged} {
			for line := range strings.Lines(file) {
				where[line] |= 1 << bit
			}
		}
		for line, bits := range where {
			if ok && (bits == 8 || bits&9 == 0) {
				t.Fatalf("%q, from %q and %q, is %q: see %q", base, ours, theirs, merged, line)
			}
		}
	})
}
