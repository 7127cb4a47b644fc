package container

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"toolrail/internal/sandbox/oci"
	"toolrail/internal/sandbox/run"
	"toolrail/internal/text"
	"toolrail/tool"
)

// An Outcome is what came of adding or building an image.
type Outcome struct {
	// Asks is set if nothing was registered, because this must be approved first.
	Asks     *Request `json:"asks,omitzero"`
	Image    *Image   `json:"image,omitzero"`
	Smoke    []Smoke  `json:"smoke,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// An intake is one image on its way in.
type intake struct {
	*Store
	env      tool.Env
	name     string
	approval Approval
	// settled says that the call itself was approved, with its manifest.
	settled bool
	request Request
	// manifest is the one that is known so far. One without tools stands for none.
	manifest *Manifest
	from     string
	reports  int
}

const steps = 5

func (in *intake) say(step int, format string, args ...any) {
	in.reports++
	in.env.Progress(tool.Progress{Done: float64(in.reports), Message: fmt.Sprintf("%d/%d ", step, steps) + fmt.Sprintf(format, args...)})
}

// take makes a manifest the image's, if policy and the names in use allow it.
func (in *intake) take(ctx context.Context, from string, m *Manifest, err error) error {
	if err != nil {
		return err
	}
	in.manifest, in.from = m, from
	for _, c := range m.Tools {
		if err := in.Policy.admitTool(c); err != nil {
			return err
		}
	}
	return in.vacant(ctx, in.imageName(), m)
}

func (in *intake) imageName() string { return cmp.Or(in.name, in.manifest.Name, in.request.Ref) }

// given takes a manifest that came beside the image, or none.
func (in *intake) given(ctx context.Context, manifest string) error {
	if manifest == "" {
		return in.take(ctx, "", new(Manifest), nil)
	}
	m, err := Parse([]byte(manifest))
	return in.take(ctx, "the file given", m, err)
}

// ask returns the request that must be approved before going on, or nil.
func (in *intake) ask(ctx context.Context) (*Request, error) {
	in.request = in.request.about(in.manifest)
	if ok, err := in.approved(ctx, in.request, in.approval, in.imageName()); err != nil || ok || in.settled {
		return nil, err
	}
	return &in.request, nil
}

func (in *intake) add(ctx context.Context, ref, manifest string) (Outcome, error) {
	if err := in.Policy.admitImage(ref); err != nil {
		return Outcome{}, err
	}
	source, err := in.Files.Find(ctx, ref)
	if err != nil {
		return Outcome{}, err
	}
	in.request = Request{Source: source.From, Ref: ref, Digest: source.Digest}
	if label, labelled := source.Labels[Label]; labelled {
		m, bad := ParseLabel(label)
		err = in.take(ctx, "its label", m, bad)
	} else {
		err = in.given(ctx, manifest)
	}
	if err != nil {
		return Outcome{}, err
	}
	if asks, err := in.ask(ctx); asks != nil || err != nil {
		return Outcome{Asks: asks}, err
	}
	in.say(1, "fetch %s from the %s", ref, source.From)
	return in.finish(ctx, source)
}

// prepareBuild checks all that can be known before a build.
func (in *intake) prepareBuild(ctx context.Context, dockerfile, manifest string) (err error) {
	in.request = Request{Source: "build", Dockerfile: string(text.Decode([]byte(dockerfile))), BuildNetwork: "none"}
	if in.Policy.allowsNetwork("bridge") {
		in.request.BuildNetwork = "bridge"
	}
	if in.request.BaseImages, err = in.Policy.admitDockerfile(in.request.Dockerfile); err != nil {
		return err
	}
	in.request.BaseDigests = in.baseDigests(ctx, in.request.BaseImages)
	return in.given(ctx, manifest)
}

func (in *intake) build(ctx context.Context, dockerfile, manifest, dir string) (_ Outcome, err error) {
	if err := in.prepareBuild(ctx, dockerfile, manifest); err != nil {
		return Outcome{}, err
	}
	if in.request.Context, err = contextDigest(ctx, dir); err != nil {
		return Outcome{}, fmt.Errorf("reading the build's folder: %w", err)
	}
	if asks, err := in.ask(ctx); asks != nil || err != nil {
		return Outcome{Asks: asks}, err
	}
	in.say(1, "build the image")
	source, err := in.runBuild(ctx, dir)
	if label, labelled := source.Labels[Label]; err == nil && labelled {
		m, bad := ParseLabel(label)
		err = in.take(ctx, "its label", m, bad)
	}
	if err != nil {
		return Outcome{}, err
	}
	return in.finish(ctx, source)
}

// runBuild builds from a copy of the Dockerfile that was approved, whatever has become of its file.
func (in *intake) runBuild(ctx context.Context, dir string) (oci.Source, error) {
	scratch, err := os.MkdirTemp("", "toolrail-build")
	if err != nil {
		return oci.Source{}, err
	}
	defer os.RemoveAll(scratch)
	dockerfile, built := filepath.Join(scratch, "Dockerfile"), filepath.Join(scratch, "id")
	args := []string{"build", "--force-rm", "--file", dockerfile, "--iidfile", built}
	if in.request.BuildNetwork == "none" {
		args = append(args, "--network", "none")
	}
	if in.manifest.raw != nil {
		args = append(args, "--label", Label+"="+base64.StdEncoding.EncodeToString(in.manifest.raw))
	}
	if err := os.WriteFile(dockerfile, []byte(in.request.Dockerfile), 0o600); err != nil {
		return oci.Source{}, err
	}
	if _, err := in.Sandboxes.RunEngine(ctx, run.Lines(func(line string) { in.say(1, "  %s", line) }), append(args, dir)...); err != nil {
		return oci.Source{}, fmt.Errorf("the build failed: %w", err)
	}
	id, err := os.ReadFile(built)
	if err != nil {
		return oci.Source{}, err
	}
	return in.Files.Local(ctx, strings.TrimSpace(string(id)))
}

// finish takes an approved image the rest of the way. If it fails, nothing of the image stays.
func (in *intake) finish(ctx context.Context, source oci.Source) (out Outcome, err error) {
	if err := in.Files.Fetch(ctx, source, func(done, total int64) { in.say(1, "  %.1f of %.1f MB", float64(done)/1e6, float64(total)/1e6) }); err != nil {
		return out, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, in.discard(ctx, source.Digest))
		}
	}()
	if err := in.readManifest(ctx, source); err != nil {
		return out, err
	}
	if approved := in.request; approved.about(in.manifest).Subject != approved.Subject && approved.about(in.manifest).Grants() != "" {
		in.settled = false
		if out.Asks, err = in.ask(ctx); out.Asks != nil || err != nil {
			return out, err
		}
	}
	config, err := in.Files.Config(source.Digest)
	if err != nil {
		return out, err
	}
	out.Warnings = in.manifest.Warnings
	out.Image = &Image{Name: in.imageName(), Ref: in.request.Ref, Digest: source.Digest, Dir: config.Dir, Pull: source.Pull, Added: time.Now().UTC(), manifest: string(in.manifest.raw)}
	if out.Image.Name == "" {
		return out, tool.Errorf(CodeManifest, "the image has no manifest, and so no name").WithHint("Give it one or the other.")
	}
	if out.Smoke, err = in.test(ctx, out.Image); err != nil {
		return out, err
	}
	if err := in.register(ctx, *out.Image); err != nil {
		return out, err
	}
	in.say(5, "register %s: %s", out.Image.Name, cmp.Or(strings.Join(out.Image.Tools, ", "), "no tools"))
	return out, nil
}

// readManifest prefers the image's own file to one that was given beside it.
func (in *intake) readManifest(ctx context.Context, source oci.Source) error {
	if _, labelled := source.Labels[Label]; !labelled {
		content, err := in.Files.ReadFile(source.Digest, File, maxManifest+1)
		if err == nil {
			m, bad := Parse(content)
			err = in.take(ctx, File, m, bad)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if in.from == "" {
		in.say(2, "read the manifest: there is none, so the image is only for sandboxes")
	} else {
		in.say(2, "read the manifest from %s: %s v%s, %d capabilities", in.from, in.manifest.Name, in.manifest.Version, len(in.manifest.Tools))
	}
	return nil
}

// test smoke-tests each tool, and gives the image those that pass.
func (in *intake) test(ctx context.Context, image *Image) (results []Smoke, err error) {
	var names, failures []string
	for _, c := range in.manifest.Tools {
		names = append(names, c.Name)
	}
	in.say(3, "materialise %d tools: %v", len(names), names)
	for _, c := range in.manifest.Tools {
		result := in.smoke(ctx, in.env, *image, c)
		if results = append(results, result); result.Pass {
			image.Tools = append(image.Tools, c.Name)
		} else {
			failures = append(failures, c.Name+": "+result.Reason)
		}
	}
	in.say(4, "smoke-test: %d/%d pass", len(image.Tools), len(results))
	if len(image.Tools) == 0 && failures != nil {
		return nil, tool.Errorf("smoke_test_failed", "nothing was registered, because no tool passed its smoke test:\n%s", strings.Join(failures, "\n")).
			WithHint(`Mend the tool, or give its parameters an "example" that works without a network.`)
	}
	return results, ctx.Err()
}
