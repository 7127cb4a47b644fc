package container

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"toolrail/internal/sandbox"
	"toolrail/tool"
)

// Image makes an image ready for a backend, given its name or its digest.
func (s *Store) Image(ctx context.Context, name string, backend sandbox.Backend) (sandbox.Image, error) {
	if digits, ok := strings.CutPrefix(name, "sha256:"); !ok || strings.Trim(digits, "0123456789abcdef") != "" {
		image, err := s.find(ctx, name)
		if err != nil {
			return sandbox.Image{}, err
		}
		name = image.Digest
	}
	if _, missing := s.Files.Config(name); missing != nil {
		if err := s.fetchAgain(ctx, name); err != nil {
			return sandbox.Image{}, err
		}
	}
	return s.Files.For(ctx, name, backend)
}

// fetchAgain brings in the files of an image that another replica added.
func (s *Store) fetchAgain(ctx context.Context, digest string) error {
	s.fetching.Lock()
	defer s.fetching.Unlock()
	if _, err := s.Files.Config(digest); err == nil {
		return nil
	}
	images, err := list(ctx, s.DB)
	i := slices.IndexFunc(images, func(image Image) bool { return image.Digest == digest })
	if err != nil || i < 0 {
		return cmp.Or(err, errNoImage(digest))
	}
	source, err := s.Files.Find(ctx, cmp.Or(images[i].Pull, images[i].Ref))
	if err == nil && source.Digest != digest {
		err = fmt.Errorf("%s is no longer the image that was approved", images[i].Ref)
	}
	if err == nil {
		err = s.Files.Fetch(ctx, source, func(_, _ int64) {})
	}
	if err != nil {
		return tool.Errorf(tool.CodeUnavailable, "the files of the image %s are not on this machine: %w", images[i].Name, err).
			WithHint("An operator can add it again. For several replicas, add it from a registry.")
	}
	return nil
}

// onNodes names the image for a cluster's nodes. One that no registry has goes by its ID, so they must hold it already.
func (i Image) onNodes() string { return cmp.Or(i.Pull, i.Digest) }

// Pull returns the name by which a cluster's nodes know an image. It needs none of the image's files.
func (s *Store) Pull(ctx context.Context, name string) (string, error) {
	image, err := s.find(ctx, name)
	return image.onNodes(), err
}
