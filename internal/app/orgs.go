package app

import (
	"context"
	"maps"
	"slices"

	"toolrail/internal/conf"
	"toolrail/internal/gate/policy"
	"toolrail/internal/identity"
	"toolrail/internal/notify"
	"toolrail/internal/source/upstream"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// An Organization is one tenant's settings. One that has none needs no entry.
type Organization struct {
	// Workspace is the folder that its agents work in. Without one they have no files.
	Workspace string `yaml:"workspace"`
	// Policy narrows the global one, for it alone.
	Policy policy.Org `yaml:"policy"`
	// Servers are attached for it alone, and their ${secret:NAME} are its own secrets.
	Servers map[string]upstream.Config `yaml:"mcpServers"`
	// Notify lists who is told of its requests for approval.
	Notify []notify.Target `yaml:"notify"`
}

func overlap(a, b string) bool {
	_, down := workspace.Rel(a, b)
	_, up := workspace.Rel(b, a)
	return down || up
}

// workspaces returns the organizations' folders, none of which may hold another.
func (c *GovernanceConfig) workspaces(dir string) (map[string]string, error) {
	roots := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.Organizations)) {
		if err := identity.CheckName("organization", name); err != nil {
			return nil, conf.Errorf("organizations."+name, "%v", err)
		}
		written, setting := c.Organizations[name].Workspace, "organizations."+name+".workspace"
		if written == "" {
			continue
		}
		root, err := workspace.Root(conf.Locate(dir, written))
		if err != nil {
			return nil, conf.Errorf(setting, "%v", err)
		}
		for other, theirs := range roots {
			if overlap(root, theirs) {
				return nil, conf.Errorf(setting, "it overlaps the workspace of %s, so one's agents would reach the other's files", other)
			}
		}
		roots[name] = root
	}
	return roots, nil
}

// housed gives a caller that came over HTTP its organization's workspace. The
// default one has the process's own, unless that would open up another's.
func (a *App) housed(c tool.Caller) tool.Caller {
	roots := a.rules.current().workspaces
	if c.Workspace = roots[c.Org]; c.Workspace != "" || c.Org != identity.DefaultOrg {
		return c
	}
	for _, root := range roots {
		if overlap(root, a.Workspace) {
			return c
		}
	}
	c.Workspace = a.Workspace
	return c
}

// addOrgServers comes after the part that attaches servers.
func (a *App) addOrgServers(context.Context) error {
	for name, org := range a.Config.Organizations {
		setting := "organizations." + name + ".mcpServers"
		switch {
		case len(org.Servers) == 0:
		case name == identity.DefaultOrg:
			return conf.Errorf(setting, "the default organization's servers go under mcpServers, at the top of the file")
		default:
			if err := a.Servers.Declare(name, a.File.Dir(), setting, org.Servers); err != nil {
				return err
			}
		}
	}
	return nil
}
