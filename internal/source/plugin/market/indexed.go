package market

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

const indexFile = "index.json"

// An indexed store is a folder, or a site that serves one: an index, and ID_VERSION.tgz for each package.
type indexed struct{ dir, site string }

type index struct {
	Packages []Listing `json:"packages"`
}

func parseIndex(content []byte) (x index, err error) {
	if err := wire.Decode(text.Decode(content), &x); err != nil {
		return x, fmt.Errorf("%s: %s", indexFile, wire.Explain(err))
	}
	return x, nil
}

func (l Listing) tag() string { return l.ID + "_" + l.Version }

func (s indexed) get(ctx context.Context, name string) (io.ReadCloser, error) {
	if s.site == "" {
		return os.Open(filepath.Join(s.dir, name))
	}
	return get(ctx, http.DefaultClient, s.site+"/"+name)
}

// get's errors, which agents read, name only the host: the rest of an address may be a credential.
func get(ctx context.Context, client *http.Client, address string) (_ io.ReadCloser, err error) {
	defer func() {
		if quoting, ok := errors.AsType[*url.Error](err); ok {
			err = quoting.Err
		}
	}()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("%s answered %s", req.URL.Host, resp.Status)
	}
	return resp.Body, nil
}

func (s indexed) list(ctx context.Context, pick func([]Listing) []Listing) ([]Listing, error) {
	content, err := readAll(s.get(ctx, indexFile))
	if errors.Is(err, fs.ErrNotExist) { // Nothing has been published yet.
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	x, err := parseIndex(content)
	return pick(slices.DeleteFunc(x.Packages, func(l Listing) bool { return CheckName(l.ID, l.Version) != nil })), err
}

func (s indexed) open(ctx context.Context, l Listing) (io.ReadCloser, error) {
	return s.get(ctx, l.tag()+".tgz")
}

func (s indexed) put(ctx context.Context, l Listing, archive []byte) error {
	if s.site != "" {
		return tool.Errorf(tool.CodeInvalidArguments, "a static site cannot be published to").WithHint("Publish to a folder, and upload that.")
	}
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return err
	}
	root := workspace.Canonical(s.dir)
	return workspace.Unjudged(root).Update(ctx, indexFile, func(old []byte) (_ []byte, err error) {
		var x index
		if old != nil {
			if x, err = parseIndex(old); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(x.Packages, func(other Listing) bool { return other.tag() == l.tag() }) {
			return nil, errPublished(l)
		}
		dir, err := os.OpenRoot(root)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		return wire.Encode(index{append(x.Packages, l)}), dir.WriteFile(l.tag()+".tgz", archive, 0o644)
	})
}
