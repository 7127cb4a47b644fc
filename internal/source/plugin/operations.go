package plugin

import (
	"context"

	"toolrail/internal/belt/ops"
	"toolrail/internal/identity"
	"toolrail/internal/source/plugin/market"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// InstallArgs are those of plugins.install.
type InstallArgs struct {
	Wanted
	Folder bool   `json:"folder,omitzero" jsonschema:"id is a folder's path"`
	Digest string `json:"digest,omitzero" jsonschema:"That of the offer which is approved"`
}

// An Outcome holds the offer that must be approved first, or what was installed.
type Outcome struct {
	Offer     *Offer     `json:"offer,omitzero"`
	Installed *Installed `json:"installed,omitzero"`
}

// Operations returns those that manage plugins.
func (s *Store) Operations() []tool.Tool {
	install := ops.New("plugins.install", tool.Admin, tool.Exec, "Show a plugin's offer, or with its digest install it.", s.installFor)
	publish := ops.New("plugins.publish", tool.Admin, tool.Write, "Sign and publish a plugin's folder.",
		func(ctx context.Context, c tool.Caller, in PublishArgs) (market.Listing, error) {
			p, err := packLocal(ctx, c, in.Path)
			if err != nil {
				return market.Listing{}, err
			}
			return s.publish(ctx, in.Source, p)
		})
	install.Timeout, publish.Timeout = installLimit, installLimit
	return []tool.Tool{
		install, publish,
		ops.New("plugins.list", tool.Admin, tool.Read, "List the plugins.", func(ctx context.Context, c tool.Caller, _ struct{}) (ops.List[Installed], error) {
			return ops.ListOf(s.List(ctx, c.Org), nil)
		}),
		ops.New("plugins.remove", tool.Admin, tool.Write, "Remove a plugin.", func(ctx context.Context, c tool.Caller, in ops.ByID) (any, error) {
			if err := operator(c); err != nil {
				return nil, err
			}
			return nil, s.remove(ctx, in.ID)
		}),
		ops.New("plugins.key", tool.Admin, tool.Read, "Show the public key of what is published from here.", func(_ context.Context, c tool.Caller, _ struct{}) (string, error) {
			if err := operator(c); err != nil {
				return "", err
			}
			return s.Market.PublicKey()
		}),
	}
}

func packLocal(ctx context.Context, c tool.Caller, dir string) (*Package, error) {
	if identity.Scope(c) != "" {
		return nil, tool.Errorf(tool.CodeDenied, "this machine's files can be named only on its command line")
	}
	root, err := workspace.Root(dir)
	if err != nil {
		return nil, err
	}
	return Pack(ctx, workspace.Unjudged(root), root)
}

func (s *Store) installFor(ctx context.Context, caller tool.Caller, in InstallArgs) (out Outcome, err error) {
	var c candidate
	if in.Folder {
		c.Package, err = packLocal(ctx, caller, in.ID)
	} else {
		c, err = s.fetch(ctx, caller, in.Wanted)
	}
	switch {
	case err != nil:
		return out, err
	case in.Digest == "":
		return Outcome{Offer: new(s.offer(ctx, c))}, nil
	case in.Digest != c.Digest:
		return out, tool.Errorf(tool.CodeConflict, "%s has changed since it was approved", c.ID).WithHint("Look at its offer again.")
	}
	installed, err := s.install(ctx, c)
	return Outcome{Installed: &installed}, err
}
