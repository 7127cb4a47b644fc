package parse

import (
	"errors"
	"strings"
	"testing"
)

func TestNoNestingOverflowsTheStack(t *testing.T) {
	for _, shape := range [][3]string{
		{"", "if ", "a"}, {"", "a|", "a"}, {"", "a&&", "a"}, {"", "$[", "1"}, {"", "$(')' ", "a"}, {"", "time ", "a"},
		{"[[ ", "! ", "a ]]"}, {"((", "1+", "1))"}, {"if a;then a;", "elif a;then a;", "fi"},
	} {
		if _, err := Parse(shape[0]+strings.Repeat(shape[1], 20_000)+shape[2], "/w"); !errors.Is(err, errTooDeep) {
			t.Errorf("%q: %v", shape, err)
		}
	}
	if _, err := Parse(strings.Repeat("a &&\n", 1000)+"cat <<E\n"+strings.Repeat("(", 20_000)+"\nE", "/w"); err != nil {
		t.Error(err)
	}
}
