package app

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strings"

	"toolrail/internal/cluster"
	"toolrail/internal/conf"
	"toolrail/internal/gate"
	"toolrail/internal/registry"
	"toolrail/internal/server/peer"
)

func (a *App) addCluster(ctx context.Context) (err error) {
	if a.replicas, err = cluster.Open(ctx, a.DB, a.Log); a.replicas != nil {
		a.Gate.Route = peer.Router(a.replicas, a.ownerOf)
	}
	return err
}

// clusterConfig returns the section with its references filled in, which only serve needs to be possible.
func (a *App) clusterConfig(ctx context.Context) (cfg cluster.Config, err error) {
	cfg = a.Config.Cluster
	for name, address := range map[string]*string{"cluster.listen": &cfg.Listen, "cluster.advertise": &cfg.Advertise} {
		if *address, err = a.expander().Expand(ctx, name, *address); err != nil {
			return cfg, conf.Errorf(name, "%v", err)
		}
		if _, _, err := net.SplitHostPort(*address); *address != "" && (err != nil || strings.Contains(*address, "/")) {
			return cfg, conf.Errorf(name, "%q is not HOST:PORT, as in 10.0.0.7:8014", *address)
		}
	}
	return cfg, nil
}

// live are the tools that keep something running between an agent's calls.
var live = []string{"bash", "code_execution", "browser", "computer"}

// ownerOf says whose live browser, desktop or sandboxes a call needs, if anybody's.
func (a *App) ownerOf(ref *registry.Ref, h gate.Handoff) (cluster.Owner, bool) {
	if apart := a.Config.Sandbox.Scripts.Image != "" && slices.Contains(ref.Names, "code_execution"); apart || !ref.Native() {
		return cluster.Owner{}, false
	}
	if ref.ID == "sandbox" || strings.HasPrefix(ref.ID, "sandbox_instances.") {
		return cluster.Owner{Org: h.Caller.Org}, true
	}
	toOwnServer := ref.ID == "web_fetch" && slices.ContainsFunc([]string{"localhost", "127.0.0.1", "[::1]", "0.0.0.0"}, func(host string) bool {
		return bytes.Contains(h.Args, []byte(host))
	})
	return cluster.Owner{Org: h.Caller.Org, Agent: h.Caller.Agent},
		toOwnServer || strings.HasPrefix(ref.ID, "officecli.") || slices.ContainsFunc(ref.Names, func(name string) bool { return slices.Contains(live, name) })
}
