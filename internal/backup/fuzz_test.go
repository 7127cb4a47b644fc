package backup

import (
	"bytes"
	"os"
	"testing"

	"toolrail/internal/store"
	"toolrail/internal/testkit/fuzzkit"
)

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	f.Add("")
	for _, recipe := range fuzzkit.Archives {
		f.Add(recipe)
	}
	f.Fuzz(func(t *testing.T, recipe string) {
		fuzzkit.Confined(t, func(dir, outside string) {
			u := &unpacker{places: map[string]string{"state": dir}, roots: map[string]*os.Root{}}
			t.Cleanup(u.close)
			archive := fuzzkit.Gzip(fuzzkit.Tar("0 "+store.File+"\n"+recipe, "state/", outside))
			if err := u.read(t.Context(), bytes.NewReader(archive), nil); err != nil && recipe == "" {
				t.Fatal(err)
			}
		})
	})
}
