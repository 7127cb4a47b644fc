package conf_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolrail/internal/conf"
)

// A file is refused in words that say which file, or else no setting in it is lost.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{"name: 1.10\nwait: 5d\nlist: [0123, &a b, *a]\nmore:\n  1: {name: !!str x, list: }\n", "nmae: x", "\tname: *x", "wait: [\n---\n", "more: {<<: {a: {}}, ? b : {wait: |\n  1s\n}}"} {
		f.Add(seed)
	}
	for _, key := range []string{"8080", "null", "true", "1.5", "~", "!!int 1", "&a 1", "? 1\n"} {
		f.Add(key + ": x")
		f.Add("<<:\n  " + strings.ReplaceAll(key, "\n", "\n  ") + ": x")
	}
	type settings struct {
		First string              `yaml:"first"`
		Name  string              `yaml:"name"`
		Wait  conf.Duration       `yaml:"wait"`
		List  []string            `yaml:"list"`
		More  map[string]settings `yaml:"more"`
	}
	path := filepath.Join(f.TempDir(), "settings.yaml")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte("first: kept\n"+content), 0o600); err != nil {
			t.Fatal(err)
		}
		var got settings
		if _, err := conf.Read(path, &got); err != nil && !strings.HasPrefix(err.Error(), path) || err == nil && got.First == "" {
			t.Fatalf("%q gave %+v, %v", content, got, err)
		}
	})
}
