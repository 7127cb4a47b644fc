package oci

import (
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"toolrail/internal/testkit/fuzzkit"
)

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	for i, recipe := range fuzzkit.Archives {
		f.Add(recipe, fuzzkit.Archives[(i+1)%len(fuzzkit.Archives)])
	}
	f.Fuzz(func(t *testing.T, lower, upper string) {
		fuzzkit.Confined(t, func(dir, outside string) {
			image, err := mutate.AppendLayers(empty.Image,
				static.NewLayer(fuzzkit.Tar(lower, "", outside), types.OCIUncompressedLayer), static.NewLayer(fuzzkit.Tar(upper, "./", outside), types.OCIUncompressedLayer))
			if err != nil {
				t.Fatal(err)
			}
			if err := unpack(image, dir); err != nil && lower == fuzzkit.Archives[0] && upper == fuzzkit.Archives[1] {
				t.Fatal(err)
			}
		})
	})
}
