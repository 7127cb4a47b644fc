package app

import (
	"context"
	"slices"

	"toolrail/internal/audit"
	"toolrail/internal/conf"
	"toolrail/internal/egress"
	"toolrail/internal/gate"
	"toolrail/internal/gate/approval"
	"toolrail/internal/gate/pages"
	"toolrail/internal/gate/policy"
	"toolrail/internal/gate/rate"
	"toolrail/internal/gate/taint"
	"toolrail/internal/registry"
	"toolrail/internal/secret"
	"toolrail/internal/wih"
	"toolrail/tool"
)

func (a *App) addGate(ctx context.Context) error {
	var err error
	if a.rules, err = a.watchPolicy(); err != nil {
		return err
	}
	g := &gate.Gate{
		Registry: registry.New(a.Config.Limits.ListedTools),
		Policy:   func() *policy.Policy { return a.rules.current().policy },
		Egress:   egress.New(a.Config.Network),
		Secrets:  a.secrets,
		Log:      a.Log,
	}
	a.Gate = g
	a.onClose(func() error { g.Egress.Close(); return nil })
	if a.Vault, err = secret.OpenVault(ctx, a.DB, g.Secrets); err != nil {
		return err
	}
	if g.WIH, err = wih.Open(ctx, a.DB); err != nil {
		return err
	}
	if g.Rates, err = rate.Open(ctx, a.DB); err != nil {
		return err
	}
	if g.Taints, err = taint.Open(ctx, a.DB); err != nil {
		return err
	}
	if g.Approvals, err = approval.Open(ctx, a.DB, a.Config.Approvals); err != nil {
		return err
	}
	if g.Pages, err = pages.Open(ctx, a.DB, a.Config.Limits.ResultBytes); err != nil {
		return err
	}
	if g.Audit, err = audit.Open(ctx, a.DB, a.Config.Audit, a.Log); err != nil {
		return err
	}
	a.onClose(g.Audit.Close)
	a.onClose(a.rules.follow(g.Registry.Changed))
	return a.addCore("pages", []tool.Tool{g.Pages.Tool()})
}

// own lists the files that Toolrail obeys, which no tool may touch. The usual
// configuration file and state are among them even when others are in use.
func (a *App) own() policy.Own {
	own := policy.Own{Private: append(secret.Files(a.File.Dir(), string(a.File.Content)), a.DB.Dir(), a.File.Path)}
	if usual, _, err := ConfigPath(""); err == nil {
		own.Private = append(own.Private, usual)
	}
	if usual, err := StateDir(""); err == nil {
		own.Private = append(own.Private, usual)
	}
	own.Fixed = slices.Concat(a.Config.Obeyed(a.File.Dir()), a.Config.skillPlaces(a.File.Dir()), []string{PluginDir(a.DB.Dir())})
	if key := a.Config.TLS.Key; key != "" {
		own.Private = append(own.Private, conf.Locate(a.File.Dir(), key))
	}
	own.Private = append(own.Private, a.Config.Sandbox.Kube.Kubeconfigs(a.File.Dir())...)
	return own
}
