package container

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Request is what a person is asked before an image is pulled or built.
type Request struct {
	// Subject stands for all of the rest. Repeating the operation with it approves that, and nothing else.
	Subject string `json:"subject"`
	// Source is registry, engine, file or build.
	Source string `json:"source"`
	Ref    string `json:"ref,omitzero"`
	Digest string `json:"digest,omitzero"`

	Dockerfile string   `json:"dockerfile,omitzero"`
	BaseImages []string `json:"base_images,omitempty"`
	// BaseDigests has the digest of each base image, in order, or "" for one that the engine must pull.
	BaseDigests []string `json:"base_digests,omitempty"`
	// Context is a digest of the files in the build's folder.
	Context string `json:"context,omitzero"`
	// BuildNetwork is the one that the Dockerfile's steps get.
	BuildNetwork string `json:"build_network,omitzero"`

	// Tools is empty if the manifest is not known yet. The person is then asked again if it requests a network.
	Tools []Requested `json:"tools"`
}

// Requested is what one tool runs, and the network that approving grants it.
type Requested struct {
	Name    string `json:"name"`
	Command string `json:"command"`
	Network string `json:"network"`
}

func (r Request) about(m *Manifest) Request {
	r.Tools, r.Subject = nil, ""
	for _, c := range m.Tools {
		r.Tools = append(r.Tools, Requested{c.Name, c.Entrypoint + strings.Join(c.Argv, " "), c.Network})
	}
	r.Subject = fmt.Sprintf("%x", sha256.Sum256(append(wire.Encode(r), m.raw...)))
	return r
}

// Grants says which tools approving gives a network, or "" if none.
func (r Request) Grants() string {
	var granted []string
	for _, t := range r.Tools {
		if t.Network != "none" {
			granted = append(granted, fmt.Sprintf("%s (%s)", t.Name, t.Network))
		}
	}
	if granted == nil {
		return ""
	}
	return "approving grants network access to " + strings.Join(granted, ", ")
}

// String shows the request whole, with nothing that a terminal would act on.
func (r Request) String() string {
	var b strings.Builder
	if r.Dockerfile != "" {
		fmt.Fprintf(&b, "Build an image, with network %s, from:\n", r.BuildNetwork)
		for line := range strings.Lines(r.Dockerfile) {
			fmt.Fprintln(&b, "  |", text.Block(strings.TrimRight(line, "\r\n")))
		}
		for i, base := range r.BaseImages {
			fmt.Fprintf(&b, "  base %s: %s\n", text.Line(base), cmp.Or(r.BaseDigests[i], "to be pulled, so this approval is not remembered"))
		}
	} else {
		fmt.Fprintf(&b, "Add %s, from the %s\n  digest: %s\n", text.Line(r.Ref), r.Source, r.Digest)
	}
	for _, t := range r.Tools {
		fmt.Fprintf(&b, "  tool %s, network %s: %s\n", t.Name, t.Network, text.Line(t.Command))
	}
	if grants := r.Grants(); grants != "" {
		fmt.Fprintf(&b, "Note: %s.\n", grants)
	}
	return b.String()
}

// Approval is the arguments by which an operation is repeated once a person has answered.
type Approval struct {
	Approved []string `json:"approved,omitempty" jsonschema:"The subjects of the requests that are approved"`
	Remember bool     `json:"remember,omitzero" jsonschema:"Do not ask about these again"`
}

// approved reports whether a request may go ahead. name is the image's, by whose removal a remembered approval is forgotten.
func (s *Store) approved(ctx context.Context, r Request, a Approval, name string) (bool, error) {
	switch {
	case s.Policy.Approval == "deny":
		return false, violation("containers.approval is deny")
	case s.Policy.Approval == "auto":
		return true, nil
	case !slices.Contains(a.Approved, r.Subject):
		found, err := store.Column[string](ctx, s.DB, `SELECT name FROM image_approvals WHERE subject = $1`, r.Subject)
		return len(found) > 0, err
	case !a.Remember || slices.Contains(r.BaseDigests, ""):
		return true, nil
	}
	return true, s.DB.Tx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO image_approvals VALUES ($1, $2) ON CONFLICT (subject) DO NOTHING`, r.Subject, name)
		return err
	})
}

// An Answer is a gate's.
type Answer int

// The answers.
const (
	Deny Answer = iota
	Approve
	ApproveAndRemember
)

// A Gate decides a request.
type Gate func(context.Context, Request) Answer

// Negotiate repeats an operation until it asks nothing more, with a gate's answers. A nil gate denies.
func Negotiate(ctx context.Context, gate Gate, operate func(Approval) (Outcome, error)) (Outcome, error) {
	for approval := (Approval{}); ; {
		out, err := operate(approval)
		if err != nil || out.Asks == nil {
			return out, err
		}
		answer := Deny
		if gate != nil && len(approval.Approved) < 4 { // An image that keeps changing is not asked about for ever.
			answer = gate(ctx, *out.Asks)
		}
		if answer != Approve && answer != ApproveAndRemember {
			return out, tool.Errorf(tool.CodeDenied, "the image was not approved")
		}
		approval = Approval{append(approval.Approved, out.Asks.Subject), answer == ApproveAndRemember}
	}
}
