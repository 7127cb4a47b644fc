// Package app reads the configuration and puts Toolrail together.
package app

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"

	"toolrail/internal/belt/discovery"
	"toolrail/internal/cluster"
	"toolrail/internal/conf"
	"toolrail/internal/gate"
	"toolrail/internal/identity"
	"toolrail/internal/registry"
	"toolrail/internal/secret"
	"toolrail/internal/server/auth"
	"toolrail/internal/server/mcp"
	"toolrail/internal/server/rest"
	"toolrail/internal/source/registryfile"
	"toolrail/internal/source/upstream"
	"toolrail/internal/store"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

// Options are what a command line or an importing program chooses. All are optional.
type Options struct {
	Config    string
	Home      string
	Workspace string
	// WIH confines the local agents to an explicit WIH.
	WIH string
	Log *slog.Logger
	// NewConfig lets a chosen configuration file be missing, for a command that writes it.
	NewConfig bool

	moving, onSQLite bool
}

// An App is one process's Toolrail.
type App struct {
	Config Config
	File   *conf.File
	// Workspace is "" if there is none. Chosen says that somebody named it.
	Workspace string
	Chosen    bool

	DB      *store.DB
	Gate    *gate.Gate
	Tokens  *identity.Tokens
	Vault   *secret.Vault
	Guard   *auth.Guard
	Servers *upstream.Manager
	MCP     *mcp.Server
	Catalog *discovery.Catalog
	Log     *slog.Logger

	sandboxParts
	governanceParts
	readiness

	server     store.Server
	secrets    *secret.Redactor
	replicas   *cluster.Cluster
	confinedTo string
	registries registryfile.Loader
	routes     []rest.Route
	mounts     []func(*http.ServeMux)
	serving    []func(context.Context)
	closers    []func() error
}

// parts are run in order. Each adds one feature, from a file of its own, and
// must be quick: whatever is costly waits for its first use.
var parts = []func(*App, context.Context) error{
	(*App).addGate,
	(*App).addCluster,
	(*App).addServers,
	(*App).addOrgServers,
	(*App).addAPIs,
	(*App).addGovernance,
	(*App).addDiscovery,
	(*App).addFiles,
	(*App).addSandbox,
	(*App).addWeb,
	(*App).addWork,
	(*App).addMessages,
	(*App).addMemory,
	(*App).addDocuments,
	(*App).findAdded,
	(*App).addRegistries,
	(*App).addMCP,
	(*App).addExtensions,
}

// Open puts together a Toolrail. It starts no other process until a call needs one.
func Open(ctx context.Context, opts Options) (a *App, err error) {
	a = &App{Log: cmp.Or(opts.Log, slog.Default()), Chosen: opts.Workspace != "", confinedTo: opts.WIH}
	if a.Config, a.File, err = LoadConfig(opts.Config); err != nil && (!opts.NewConfig || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	if !a.Chosen {
		a.Workspace = workspace.Implied(".")
	} else if a.Workspace, err = workspace.Root(opts.Workspace); err != nil {
		return nil, err
	}
	if err := a.openDatabase(ctx, opts); err != nil {
		return nil, err
	}
	for _, add := range parts {
		if err := add(a, ctx); err != nil {
			return nil, errors.Join(a.File.Explain(err), a.Close())
		}
	}
	return a, nil
}

// Close stops what the app started, and finishes its audit.
func (a *App) Close() (err error) {
	for _, release := range slices.Backward(a.closers) {
		err = errors.Join(err, release())
	}
	a.closers = nil
	return err
}

func (a *App) onClose(release func() error) { a.closers = append(a.closers, release) }

// addNative registers a family of Toolrail's own tools.
func (a *App) addNative(family string, tools ...tool.Tool) error {
	return a.Gate.Registry.Set(registry.Source{Name: family, Tier: registry.Native, Entries: registry.Entries(tools...)})
}

// addCore registers operations, or discovery tools, with their REST routes.
func (a *App) addCore(family string, tools []tool.Tool, routes ...rest.Route) error {
	a.routes = append(a.routes, routes...)
	return a.Gate.Registry.Set(registry.Source{Name: family, Tier: registry.Core, Entries: registry.Entries(tools...)})
}

// Agent returns the caller for an agent that runs under the operator's account.
func (a *App) Agent(name string) (tool.Caller, error) {
	caller := identity.LocalAgent(cmp.Or(name, identity.DefaultAgent))
	caller.Workspace, caller.WIH = a.Workspace, a.confinedTo
	return caller, identity.CheckName("agent", caller.Agent)
}

// Operate runs an operation as the local person, and decodes its result into
// out unless that is nil.
func (a *App) Operate(ctx context.Context, name string, args, out any) error {
	encoded, err := tool.NewResult(args)
	if err != nil {
		return err
	}
	person := identity.LocalPerson()
	person.Workspace = a.Workspace
	result, err := a.Gate.Call(ctx, gate.Request{Caller: person, Tool: name, Args: encoded.Value, Door: "cli", Operations: true})
	if err != nil || out == nil {
		return err
	}
	return result.Decode(out)
}
