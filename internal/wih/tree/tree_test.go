package tree_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"toolrail/internal/testkit"
	"toolrail/internal/wih/tree"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

func folder(t testing.TB) string { return workspace.Canonical(t.TempDir()) }

func filesOf(dir string) tool.Files {
	return workspace.Unjudged(dir)
}

func snapshot(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	testkit.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if content, _ := os.ReadFile(path); err == nil && !info.IsDir() {
			target, _ := os.Readlink(path)
			all[strings.TrimPrefix(path, dir)] = fmt.Sprint(info.Mode(), target, string(content))
		}
		return err
	}))
	return all
}

// scramble writes, removes, links and changes modes. Its names collide, so files and folders take each other's places.
func scramble(dice *rand.Rand, dir string) {
	for range 12 {
		path := filepath.Join(dir, []string{"a", "b", "a/x", "a/y/z", "b/é x", "c"}[dice.IntN(6)])
		if workspace.Canonical(filepath.Dir(path)) != filepath.Dir(path) {
			continue
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		switch _ = os.RemoveAll(path); dice.IntN(6) {
		case 0:
		case 1:
			_ = os.Symlink("nowhere", path)
		default:
			_ = os.WriteFile(path, fmt.Append(nil, dice.IntN(3), "\r\n\x00"[:dice.IntN(4)]), []fs.FileMode{0o644, 0o755, 0o600}[dice.IntN(3)])
		}
	}
}

// Stopping after any step stands for a kill there.
func TestAnyChangesLandWholeAndAreUndoneFromAnyStep(t *testing.T) {
	for seed := range uint64(40) {
		dice, project, copied, base := rand.New(rand.NewPCG(seed, 9)), folder(t), folder(t), tree.Base(folder(t))
		scramble(dice, project)
		before := snapshot(t, project)
		testkit.Check(t, tree.Copy(t.Context(), filesOf(project), copied, base))
		scramble(dice, copied)
		changes, err := base.Changes(t.Context(), copied)
		testkit.Check(t, err)
		steps, err := changes.Merge(project)
		if tool.CodeOf(err) == tool.CodeConflict && slices.ContainsFunc(changes, func(c tree.Change) bool { return c.Old != nil && c.Old.Mode == fs.ModeSymlink }) {
			continue // A folder in a link's place is refused.
		}
		testkit.Check(t, err)
		ordered := slices.Clone(steps)
		slices.SortStableFunc(ordered, func(a, b tree.Change) int { return strings.Compare(fmt.Sprint(a.New != nil), fmt.Sprint(b.New != nil)) })
		for taken := range len(steps) + 1 {
			testkit.Check(t, ordered[:taken].Apply(project))
			if taken == len(steps) && !maps.Equal(snapshot(t, project), snapshot(t, copied)) {
				t.Fatalf("seed %d landed as %q, not %q", seed, snapshot(t, project), snapshot(t, copied))
			}
			if err := steps.Undo(project); err != nil || !maps.Equal(snapshot(t, project), before) {
				t.Fatalf("seed %d, undone after %d steps: %v: %q, not %q", seed, taken, err, snapshot(t, project), before)
			}
		}
	}
}

func TestMerge(t *testing.T) {
	for _, c := range [][4]string{
		{"1\n2\n3\n4\n", "one\n2\n3\n4\n", "1\n2\n3\nfour", "one\n2\n3\nfour"},
		{"1\r\n2\r\n3\r\n", "0\r\n1\r\n2\r\n3\r\n", "1\r\n2\r\n", "0\r\n1\r\n2\r\n"},
		{"1\n2\n3\n4\n", "x\n2\n3\n4\n", "x\n2\n3\ny\n", "x\n2\n3\ny\n"},
		{"1\n2\n", "one\n2\n", "1\ntwo\n", "conflict"},
		{"1\n", "1\nmine\n", "1\ntheirs\n", "conflict"},
		{"1\n\x00\n3\n", "a\n\x00\n3\n", "1\n\x00\nb\n", "conflict"},
	} {
		project := folder(t)
		testkit.Check(t, os.WriteFile(project+"/f", []byte(c[2]), 0o600))
		steps, err := tree.Changes{{Path: "f", Old: &tree.File{Data: []byte(c[0]), Mode: 0o600}, New: &tree.File{Data: []byte(c[1]), Mode: 0o700}}}.Merge(project)
		got := string(tool.CodeOf(err))
		if err == nil && steps[0].New.Mode == 0o700 {
			got = string(steps[0].New.Data)
		}
		if got != c[3] {
			t.Errorf("%q gives %q", c, got)
		}
	}
}

func TestUndoGoesOnPastAFolderThatBecameALink(t *testing.T) {
	project, file := folder(t), &tree.File{Data: []byte("mine"), Mode: 0o600}
	testkit.Check(t, os.WriteFile(project+"/a", file.Data, file.Mode))
	testkit.Check(t, os.Symlink("elsewhere", project+"/b"))
	before, steps := snapshot(t, project), tree.Changes{{Path: "a", Old: file}, {Path: "b/new", New: file}}
	if err := steps.Apply(project); tool.CodeOf(err) != tool.CodeConflict {
		t.Fatalf("got %v", err)
	}
	if err := steps.Undo(project); err != nil || !maps.Equal(snapshot(t, project), before) {
		t.Errorf("%v: %q", err, snapshot(t, project))
	}
}
