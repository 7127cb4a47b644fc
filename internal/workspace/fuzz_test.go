package workspace

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"toolrail/tool"
)

// A walk leaves out what git ignores, and nothing else.
func FuzzIgnoreAgreesWithGit(f *testing.F) {
	dir := Canonical(f.TempDir())
	git := func(args ...string) ([]byte, error) {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir}
		return cmd.Output()
	}
	if _, err := git("init"); err != nil {
		f.Skip("it needs git")
	}
	for _, name := range []string{"a/a/a", "a/a/b.c", "a/b/c/a", "a/ab", "b", "b.c", "c/a/b", "c/1", "#a", "!a", "a b", "a ", "{a,b}", "[a]", "]", "-", "A"} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			f.Fatal("cannot make ", name)
		}
	}
	for _, seed := range []string{
		"*.c\n!/b.c\r\n#a\n\\!a\na\\ \nb  ", "a/**\n!a/a/\n!a/a/a", "**/a/b\n{a,b}\n\\[a]", "/*\n!/c/\nc/?", "[!a-b]\na/**/a", "[[:digit:]]\n[]]", "[a-]\n[^[:lower:]]",
		"a/**/\n", "**/\n", "a/***/a\n", "a[/]ab\n", "a\\\\ \n",
	} {
		f.Add(seed)
	}
	// Git matches bytes, not characters; and against its manual it lets a** cross a slash.
	differs := regexp.MustCompile(`[^\x01-~]|[^/*\n]\*\*+\\?/|/.*[^/*\n]\*\*`)
	f.Fuzz(func(t *testing.T, rules string) {
		if differs.MatchString(rules) {
			return
		}
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte(rules), 0o644); err != nil {
			t.Fatal(err)
		}
		listed, err := git("ls-files", "-z", "--others", "--exclude-standard")
		want := strings.FieldsFunc(string(listed), func(r rune) bool { return r == 0 })
		var got []string
		var mu sync.Mutex
		_ = Unjudged(dir).Walk(t.Context(), ".", tool.WalkOptions{}, func(e tool.Entry) error {
			mu.Lock()
			defer mu.Unlock()
			if !e.Type().IsDir() {
				got = append(got, e.Path())
			}
			return nil
		})
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q leaves\n%q, and for git\n%q: %v", rules, got, want, err)
		}
	})
}

// A path that exists leads where the system says that it does.
func FuzzCanonicalAgreesWithTheSystem(f *testing.F) {
	dir := Canonical(f.TempDir())
	for link, target := range map[string]string{"l": "a/b", "a/u": "..", "a/b/r": dir, "o": "o", "m": "l/../u"} {
		if os.MkdirAll(filepath.Join(dir, "a", "b"), 0o755) != nil || os.Symlink(target, filepath.Join(dir, link)) != nil {
			f.Skip("it needs links")
		}
	}
	f.Add("l/../u/./a//b/r/m/l/")
	f.Add("o/../l")
	f.Fuzz(func(t *testing.T, path string) {
		if strings.Trim(path, "abluorm./") != "" || strings.Count(path, "..") > 2 {
			return
		}
		got := Canonical(dir + "/" + path)
		if want, err := filepath.EvalSymlinks(dir + "/" + path); err == nil && strings.Count(path, "/") < 12 && got != want {
			t.Fatalf("%s leads to %s, not %s", path, want, got)
		}
	})
}
