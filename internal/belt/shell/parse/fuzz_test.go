package parse

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"toolrail/internal/testkit/fuzzkit"
	"toolrail/tool"
)

// Whatever stands before it, a command on a line of its own is found, unless it is text.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`a=$(git push -f) && cd "$x" | env -u A B=1 sh -c 'rm -rf ./* >>log' 2>&1`, "f() { find . -exec xargs -I{} mv {} \\; ; }\ncase $1 in a) <(b) ;; esac",
		`eval "$'\x41'" ${a:-` + "`b`" + `} $((1+2)) [[ -f x ]]`, "bash <<-E\n\ttrap 'x' 0\nE",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		var found Script
		var err error
		fuzzkit.Within(t, 4<<20+20_000*len(script), func() { found, err = Parse(script+"\n\nmarked word", "/w") })
		if err != nil {
			return
		}
		for _, e := range found.Effects {
			if e.Unresolved && e.Known >= len(e.Command) || e.Path == "" && len(e.Command) == 0 {
				t.Fatalf("%q has the effect %+v", script, e)
			}
		}
		for _, d := range found.Deletions {
			if found.Effects[d.Effect].Command == nil {
				t.Fatalf("%q has the deletion %+v", script, d)
			}
		}
		marked := func(e tool.Effect) bool { return slices.Equal(e.Command, []string{"marked", "word"}) }
		if !strings.Contains(script, "<<") && !slices.ContainsFunc(found.Effects, marked) {
			t.Fatalf("after %q, the last command is missed: %v", script, found.Effects)
		}
	})
}

// Words that are called known are those that bash gives the command.
func FuzzWordsAgreeWithBash(f *testing.F) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		f.Skip("it needs bash")
	}
	for _, seed := range []string{`a\ b "a\"\x" 'a'$'\x41\n' ""`, `a@{1} {} [ a=b \* #a`, "a\\\nb $\"a\" $ \\", `a~ {a,b} {1..2} {a"",b}`} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, words string) {
		// With no operator and no slash, and restricted, bash can only print.
		if strings.Trim(words, "abcnuxU0147 \t\n\\'\"$*?[]{},.~=:@#%!-") != "" || strings.Contains(strings.ReplaceAll(words, "\\\n", ""), "\n") {
			return
		}
		if strings.Contains(words, "=") && strings.Contains(words, "~") { // A rule meets DESTDIR=~/x as it was typed.
			return
		}
		script := `printf '%s\0' first ` + words
		found, err := Parse(script, dir)
		if err != nil || len(found.Effects) != 1 || found.Effects[0].Unresolved {
			return
		}
		cmd := exec.Command(bash, "--restricted", "--norc", "-c", script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir, "HOME=" + dir, "LC_ALL=C.UTF-8"}
		out, err := cmd.Output()
		if want := strings.Join(found.Effects[0].Command[2:], "\x00") + "\x00"; err == nil && string(out) != want {
			t.Fatalf("%q is read as %q, and by bash as %q", words, want, out)
		}
	})
}
