package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Source is an image that has been found, and whose layers have not been read.
type Source struct {
	// From is file, engine or registry.
	From string
	// Digest identifies it wherever it is found.
	Digest string
	// Pull names it by its manifest's digest, if it is in a registry.
	Pull   string
	Labels map[string]string

	// image is nil for one that the engine has.
	image v1.Image
}

// IsFile reports whether a reference is the path of a tar file.
func IsFile(ref string) bool {
	return strings.HasSuffix(ref, ".tar") || strings.HasPrefix(ref, "/") || strings.HasPrefix(ref, ".")
}

// Find looks for an image: in a tar file, else among the engine's, else in its
// registry, with the credentials of docker login.
func (s *Store) Find(ctx context.Context, ref string) (Source, error) {
	if IsFile(ref) {
		image, err := tarball.ImageFromPath(ref, nil)
		if err != nil {
			return Source{}, tool.Errorf(tool.CodeInvalidArguments, "reading %s: %w", ref, err).
				WithHint("Give an uncompressed file that `docker save` wrote of one image.")
		}
		return describe("file", image)
	}
	parsed, err := name.ParseReference(ref)
	if err != nil || strings.HasPrefix(ref, "-") {
		return Source{}, tool.Errorf(tool.CodeInvalidArguments, "%.200q is not an image's name", ref).WithHint("Write it as in ghcr.io/acme/tools:1, or give a .tar file.")
	}
	if source, err := s.Local(ctx, ref); err == nil {
		return source, nil
	}
	image, err := remote.Image(parsed, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return Source{}, tool.Errorf(tool.CodeNotFound, "finding %s: %w", ref, err).WithHint("Check its name, and for a private one run docker login.")
	}
	source, err := describe("registry", image)
	if err != nil {
		return source, err
	}
	manifest, err := image.Digest()
	source.Pull = parsed.Context().Digest(manifest.String()).String()
	return source, err
}

// Local returns an image that the engine has.
func (s *Store) Local(ctx context.Context, ref string) (Source, error) {
	printed, err := s.Sandboxes.RunEngine(ctx, nil, "image", "inspect", ref)
	var found []struct {
		ID          string `json:"Id"`
		Config      struct{ Labels map[string]string }
		RepoDigests []string
	}
	if err := cmp.Or(err, wire.Decode([]byte(printed), &found)); err != nil || len(found) != 1 {
		return Source{}, cmp.Or(err, fmt.Errorf("the engine has no image %s", ref))
	}
	pulled := slices.DeleteFunc(found[0].RepoDigests, func(ref string) bool { return strings.HasPrefix(ref, "localhost/") }) // Podman's own builds.
	return Source{From: "engine", Digest: "sha256:" + strings.TrimPrefix(found[0].ID, "sha256:"), Pull: cmp.Or(pulled...), Labels: found[0].Config.Labels}, nil
}

func describe(from string, image v1.Image) (Source, error) {
	config, err := image.ConfigFile()
	if err != nil {
		return Source{}, fmt.Errorf("reading the image's configuration: %w", err)
	}
	if config.OS != "linux" || config.Architecture != runtime.GOARCH {
		return Source{}, tool.Errorf(tool.CodeInvalidArguments, "the image is for %s/%s, and this machine runs linux/%s", config.OS, config.Architecture, runtime.GOARCH)
	}
	digest, err := image.ConfigName()
	return Source{From: from, Digest: digest.String(), Labels: config.Config.Labels, image: image}, err
}

// write saves the image as a tar file, and reports the bytes written so far and in all.
func (s *Store) write(ctx context.Context, source Source, path string, progress func(done, total int64)) error {
	if source.image == nil {
		_, err := s.Sandboxes.RunEngine(ctx, nil, "save", "--output", path, source.Digest)
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	ref, _ := name.NewDigest("toolrail@" + source.Digest) // With no tag, so that loading it takes none from another image.
	total, err := tarball.CalculateSize(map[name.Reference]v1.Image{ref: source.image})
	if err == nil && total > MaxSize {
		err = tool.Errorf(tool.CodeTooLarge, "the image is larger than %d GiB", MaxSize>>30)
	}
	if err == nil {
		err = tarball.Write(ref, source.image, &counter{file: f, total: total, report: progress})
	}
	return errors.Join(err, f.Close())
}

// A counter reports each tenth of a file.
type counter struct {
	file        *os.File
	done, total int64
	report      func(done, total int64)
}

func (c *counter) Write(p []byte) (int, error) {
	before := c.done * 10 / c.total
	if c.done += int64(len(p)); c.done*10/c.total > before {
		c.report(min(c.done, c.total), c.total)
	}
	return c.file.Write(p)
}
