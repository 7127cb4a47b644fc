package app

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"toolrail/internal/gate"
	"toolrail/internal/identity"
	"toolrail/internal/sandbox/cloud"
	"toolrail/internal/sandbox/oci"
	"toolrail/internal/server/rest"
	"toolrail/internal/source/container"
	"toolrail/tool"
)

const (
	templatesPath = "/api/v1/admin/sandbox-templates"
	instancesPath = "/api/v1/admin/sandbox-instances"
)

var containerRoutes = []rest.Route{
	{Method: "GET", Path: "/api/v1/admin/images", Tool: "images.list"},
	{Method: "POST", Path: "/api/v1/admin/images", Tool: "images.add"},
	{Method: "POST", Path: "/api/v1/admin/images/build", Tool: "images.build"},
	{Method: "DELETE", Path: "/api/v1/admin/images/{name...}", Tool: "images.remove"},

	{Method: "GET", Path: templatesPath, Tool: "sandbox_templates.list"},
	{Method: "POST", Path: templatesPath, Tool: "sandbox_templates.create", Status: http.StatusCreated},
	{Method: "GET", Path: templatesPath + "/{id}", Tool: "sandbox_templates.get"},
	{Method: "PUT", Path: templatesPath + "/{id}", Tool: "sandbox_templates.update"},
	{Method: "DELETE", Path: templatesPath + "/{id}", Tool: "sandbox_templates.delete"},

	{Method: "GET", Path: instancesPath, Tool: "sandbox_instances.list"},
	{Method: "POST", Path: instancesPath, Tool: "sandbox_instances.launch", Status: http.StatusCreated},
	{Method: "GET", Path: instancesPath + "/{id}", Tool: "sandbox_instances.get"},
	{Method: "POST", Path: instancesPath + "/{id}/exec", Tool: "sandbox_instances.exec"},
	{Method: "GET", Path: instancesPath + "/{id}/files", Tool: "sandbox_instances.read"},
	{Method: "PUT", Path: instancesPath + "/{id}/files", Tool: "sandbox_instances.write"},
	{Method: "POST", Path: instancesPath + "/{id}/snapshot", Tool: "sandbox_instances.snapshot", Status: http.StatusCreated},
	{Method: "POST", Path: instancesPath + "/{id}/stop", Tool: "sandbox_instances.stop"},
}

func (a *App) addContainers(ctx context.Context) (err error) {
	if err := a.Config.Containers.Check(); err != nil {
		return err
	}
	a.Images, err = container.Open(ctx, container.Options{
		Policy: a.Config.Containers, DB: a.DB, Registry: a.Gate.Registry, Sandboxes: a.Sandboxes,
		Files: &oci.Store{Dir: filepath.Join(a.DB.Dir(), "images"), Sandboxes: a.Sandboxes},
	})
	if err != nil {
		return err
	}
	a.Sandboxes.Image, a.Sandboxes.Machines = a.Images.Image, filepath.Join(a.DB.Dir(), "kernels")
	a.Sandboxes.Pull = a.Images.Pull
	a.background(a.Sandboxes.TendPods)
	a.watchImages()
	lasting, err := cloud.Open(ctx, cloud.Options{DB: a.DB, Sandboxes: a.Sandboxes, Vault: a.Vault, Dir: filepath.Join(a.DB.Dir(), "snapshots")})
	if err != nil {
		return err
	}
	if err := a.addNative("containers", a.Images.ToolboxBuild(), lasting.Tool()); err != nil {
		return err
	}
	return a.addCore("containers", slices.Concat(a.Images.Operations(), lasting.Operations()), containerRoutes...)
}

// watchImages has clients told of the tools that another process adds, without their making a call.
func (a *App) watchImages() {
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	a.onClose(func() error { stop(); <-stopped; return nil })
	go func() {
		defer close(stopped)
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				_ = a.Images.Load(ctx) // A call reports it.
			case <-ctx.Done():
				return
			}
		}
	}()
}

// AddImage adds an image as the local person, and registers its tools. say is told each step.
func (a *App) AddImage(ctx context.Context, args container.AddArgs, decide container.Gate, say func(string)) (container.Outcome, error) {
	return a.takeImage(ctx, "images.add", &args, &args.Approval, decide, say)
}

// BuildImage is [App.AddImage] for an image that is built first.
func (a *App) BuildImage(ctx context.Context, args container.BuildArgs, decide container.Gate, say func(string)) (container.Outcome, error) {
	return a.takeImage(ctx, "images.build", &args, &args.Approval, decide, say)
}

func (a *App) takeImage(ctx context.Context, operation string, args any, approval *container.Approval, decide container.Gate, say func(string)) (container.Outcome, error) {
	return container.Negotiate(ctx, decide, func(answers container.Approval) (out container.Outcome, err error) {
		*approval = answers
		encoded, err := tool.NewResult(args)
		if err != nil {
			return out, err
		}
		req := gate.Request{Caller: identity.LocalPerson(), Tool: operation, Args: encoded.Value, Door: "cli", Operations: true}
		if say != nil {
			req.Progress = func(p tool.Progress) { say(p.Message) }
		}
		result, err := a.Gate.Call(ctx, req)
		if err != nil {
			return out, err
		}
		return out, result.Decode(&out)
	})
}
