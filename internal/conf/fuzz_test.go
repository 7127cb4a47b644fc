package conf_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolrail/internal/conf"
)

// A file is read, or refused in words that say which file.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"name: 1.10\nwait: 5d\nlist: [0123, &a b, *a]\nmore:\n  1: {name: !!str x, list: }\n", "nmae: x", "\tname: *x", "wait: [\n---\n", "more: {<<: {a: {}}, ? b : {wait: |\n  1s\n}}"} {
		f.Add(seed)
	}
	type settings struct {
		Name string              `yaml:"name"`
		Wait conf.Duration       `yaml:"wait"`
		List []string            `yaml:"list"`
		More map[string]settings `yaml:"more"`
	}
	path := filepath.Join(f.TempDir(), "settings.yaml")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := conf.Read(path, new(settings)); err != nil && !strings.HasPrefix(err.Error(), path) {
			t.Fatalf("%q: %v", content, err)
		}
	})
}
