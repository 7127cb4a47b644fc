package app

import (
	"context"
	"net/http"

	"toolrail/internal/identity"
	"toolrail/internal/server/mcp"
	"toolrail/internal/server/rest"
	"toolrail/internal/source/upstream"
)

var serverRoutes = []rest.Route{
	{Method: "GET", Path: "/mcp/servers", Tool: "servers.list"},
	{Method: "POST", Path: "/mcp/servers", Tool: "servers.attach", Status: http.StatusCreated},
	{Method: "GET", Path: "/mcp/servers/{id}", Tool: "servers.get"},
	{Method: "DELETE", Path: "/mcp/servers/{id}", Tool: "servers.detach"},
	{Method: "GET", Path: "/mcp/servers/{id}/changes", Tool: "servers.changes"},
	{Method: "POST", Path: "/mcp/servers/{id}/accept", Tool: "servers.accept"},
}

func (a *App) addServers(ctx context.Context) (err error) {
	a.Servers, err = upstream.Open(ctx, upstream.Options{
		DB: a.DB, Registry: a.Gate.Registry, Vault: a.Vault, Secrets: a.Gate.Secrets, Log: a.Log, Dial: a.Gate.Egress.Dial,
	})
	if err != nil {
		return err
	}
	a.onClose(a.Servers.Close)
	if err := a.Servers.Declare(identity.DefaultOrg, a.File.Dir(), "mcpServers", a.Config.Servers); err != nil {
		return err
	}
	return a.addCore("servers", a.Servers.Operations(), serverRoutes...)
}

func (a *App) addMCP(context.Context) error {
	a.MCP = mcp.New(a.Gate, a.Servers, a.replicas)
	a.onClose(a.MCP.Close)
	a.serving = append(a.serving, func(ctx context.Context) {
		context.AfterFunc(ctx, a.MCP.Drain)
	})
	a.mounts = append(a.mounts, func(mux *http.ServeMux) { mux.Handle("/mcp/server", a.Guard.Wrap(a.MCP.Handle)) })
	return nil
}
