package plugin

import (
	"path/filepath"
	"testing"

	"toolrail/internal/testkit/fuzzkit"
)

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	for _, recipe := range append(fuzzkit.Archives, "0 a/b\n0 ./c/../d\n5 e") {
		f.Add(recipe)
	}
	f.Fuzz(func(t *testing.T, recipe string) {
		fuzzkit.Confined(t, func(dir, outside string) {
			if files, err := readFiles(fuzzkit.Gzip(fuzzkit.Tar(recipe, "", outside))); err == nil {
				_ = (&Package{files: files}).write(filepath.Join(dir, "p"), nil) // A file may stand where a folder must.
			}
		})
	})
}
