// Package desktop is the tools that look at a screen and use its mouse and keyboard.
package desktop

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/display"
	"toolrail/internal/identity"
	"toolrail/internal/lease"
	"toolrail/internal/text"
	"toolrail/tool"
)

// Config is the desktop section of the configuration.
type Config struct {
	// Programs are started on each private display, each as its words. They run outside the sandbox.
	Programs [][]string `yaml:"programs"`
	// Size is that of a private display, as WIDTHxHEIGHT. Default 1280x800.
	Size string `yaml:"size"`
	// Displays gives names to running X displays, which the operator's own organization may then use.
	Displays map[string]string `yaml:"displays"`
	// Idle is how long an unused private display stays open. Default 30m.
	Idle conf.Duration `yaml:"idle"`
}

// private is the name of a caller's own display.
const private = "private"

// A Belt holds the open displays.
type Belt struct {
	cfg           Config
	dir           string
	width, height int
	displays      lease.Pool[*display.Display]
}

// New returns a belt that keeps its files in dir.
func New(cfg Config, dir string) (*Belt, error) {
	b := &Belt{cfg: cfg, dir: dir, displays: lease.Pool[*display.Display]{What: "displays", Idle: cfg.Idle.Or(30 * time.Minute), Each: 16, All: 16}}
	_, err := fmt.Sscanf(cmp.Or(cfg.Size, "1280x800"), "%dx%d", &b.width, &b.height)
	switch {
	case err != nil || min(b.width, b.height) < 100 || max(b.width, b.height) > 4096:
		return nil, conf.Errorf("desktop.size", "must be like 1280x800, with sides from 100 to 4096")
	case slices.ContainsFunc(cfg.Programs, func(words []string) bool { return len(words) == 0 }):
		return nil, conf.Errorf("desktop.programs", "holds an empty command")
	case cfg.Displays[private] != "":
		return nil, conf.Errorf("desktop.displays", "cannot use the name %s", private)
	}
	return b, nil
}

// Close ends every private display.
func (b *Belt) Close() { b.displays.Close() }

// Tools returns the family.
func (b *Belt) Tools() []tool.Tool {
	tools := append(b.contracts(), b.computerTool())
	if installed := sync.OnceValue(display.Installed); len(b.cfg.Displays) == 0 {
		for i := range tools {
			tools[i].Ready = installed
		}
	}
	return tools
}

// take borrows the display of some name, which it starts or joins if need be.
func (b *Belt) take(ctx context.Context, caller tool.Caller, name string) (*display.Display, func(), error) {
	var known map[string]string
	if caller.Org == identity.DefaultOrg {
		known = b.cfg.Displays
	}
	switch address := known[name]; {
	case address != "":
		return b.displays.Take(ctx, lease.Key{Name: address}, func() (*display.Display, error) { return display.Connect(address) })
	case name != "" && name != private:
		return nil, nil, tool.Errorf(tool.CodeNotFound, "there is no display named %q", name).
			WithHint("Use one of: %s. An operator names others under desktop.displays.", text.Join(append(slices.Sorted(maps.Keys(known)), private)))
	}
	return b.displays.Take(ctx, lease.Key{Owner: caller.Org + "\x00" + caller.Agent}, func() (*display.Display, error) {
		return display.Private(ctx, b.dir, b.width, b.height, b.cfg.Programs)
	})
}

// plan makes input destructive, binds its approval to the window that would get it, and shows the screen.
// A picture of a named display asks too, since that may be a person's own screen.
func (b *Belt) plan(ctx context.Context, env tool.Env, r request) (tool.Plan, error) {
	a, err := r.check()
	plan := tool.Plan{Kind: tool.Read, Safety: tool.Safe, Timeout: 30*time.Second + r.duration()}
	pries := a.pictures && cmp.Or(r.display, private) != private
	if err != nil || !a.input && !pries {
		return plan, err
	}
	d, give, err := b.take(ctx, env.Caller(), r.display)
	if err != nil {
		return plan, err
	}
	defer give()
	if pries {
		plan.Safety, plan.Subject = tool.Danger, "a picture of the "+r.display+" display"
		return plan, nil
	}
	plan.Kind, plan.Safety = tool.Destructive, tool.Danger
	plan.Preview = func() (p tool.Preview) {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if seen, err := b.run(ctx, env, request{action: "screenshot", display: r.display}); err == nil {
			p.Image = &seen.Media()[0]
		}
		return p
	}
	window, err := r.target(d, a)
	plan.Subject = fmt.Sprintf("%v on the %s display", window, cmp.Or(r.display, private))
	return plan, err
}

func (b *Belt) run(ctx context.Context, env tool.Env, r request) (*outcome, error) {
	a, err := r.check()
	if err != nil {
		return nil, err
	}
	d, give, err := b.take(ctx, env.Caller(), r.display)
	if err != nil {
		return nil, err
	}
	defer give()
	out := &outcome{Status: "completed", Screen: size{d.Bounds().Dx(), d.Bounds().Dy()}}
	if a.input {
		window, err := r.target(d, a)
		if out.Says = fmt.Sprintf("%s went to %v", r.action, window); err != nil {
			return nil, err
		}
	}
	return out, a.do(ctx, d, r, out)
}
