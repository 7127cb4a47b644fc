// Package browser is the tool that drives a web browser.
package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"toolrail/internal/chromium"
	"toolrail/internal/conf"
	"toolrail/internal/egress"
	"toolrail/internal/lease"
	"toolrail/internal/secret"
	"toolrail/tool"
)

// Config is the browser section of the configuration.
type Config struct {
	// Program is the browser to run. The default is the first Chromium or Chrome on PATH.
	Program string `yaml:"program"`
	// Idle is how long an unused session stays open. Default 10m.
	Idle conf.Duration `yaml:"idle"`
	// Sessions bounds the browsers that run at once. Default 16.
	Sessions int `yaml:"sessions"`
}

// A Belt holds the open browsers.
type Belt struct {
	program  func() (string, error)
	dir      string
	guard    *egress.Guard
	sandbox  func(tool.Caller) egress.Sandbox
	sessions lease.Pool[*session]
}

// A session is one browser of one caller's.
type session struct {
	*chromium.Browser
	profile string
	// passwords are those typed so far, which a page may show again, or put in a URL.
	passwords secret.Redactor
}

// New returns a belt that keeps its files in dir. sandbox gives the way to a caller's own servers.
func New(cfg Config, dir string, guard *egress.Guard, sandbox func(tool.Caller) egress.Sandbox) *Belt {
	all := cmp.Or(cfg.Sessions, 16)
	return &Belt{
		program: sync.OnceValues(func() (string, error) { return chromium.Find(cfg.Program) }),
		dir:     dir, guard: guard, sandbox: sandbox,
		sessions: lease.Pool[*session]{What: "browser sessions", Idle: cfg.Idle.Or(10 * time.Minute), Each: (all + 1) / 2, All: all},
	}
}

// Close ends every browser.
func (b *Belt) Close() { b.sessions.Close() }

// A step is one action.
type step struct {
	Action   string                     `json:"action"`
	URL      string                     `json:"url,omitzero"`
	Selector string                     `json:"selector,omitzero" jsonschema:"@e1 from a snapshot, role=button[name='Save'], label=, text=, placeholder= or CSS"`
	Value    *string                    `json:"value,omitzero"`
	Path     string                     `json:"path,omitzero" jsonschema:"Workspace file for screenshot, upload, download"`
	Timeout  float64                    `json:"timeout,omitzero" min:"0" max:"60000" jsonschema:"ms"`
	Offset   int                        `json:"offset,omitzero" min:"0"`
	Limit    int                        `json:"limit,omitzero" min:"1" max:"100000"`
	Input    map[string]json.RawMessage `json:"input,omitzero"`
}

func (s step) value() string {
	if s.Value == nil {
		return ""
	}
	return *s.Value
}

func (s step) limit() time.Duration {
	return cmp.Or(time.Duration(s.Timeout*float64(time.Millisecond)), 30*time.Second)
}

type args struct {
	step    `json:",inline"`
	Steps   []map[string]json.RawMessage `json:"steps,omitzero" max:"50" jsonschema:"For action steps: several calls, run in order"`
	Session string                       `json:"session_id,omitzero" max:"200"`
	Profile string                       `json:"profile,omitzero" max:"200" jsonschema:"Keeps logins under this name"`
	JSON    bool                         `json:"json,omitzero"`
}

const description = `Drive a browser: open a url, snapshot it, then act on a selector. Actions wait for what they start, and fail unless they happened. ` +
	`value is the text for fill (replaces), type (appends) and select; keys for press; up/down/top/bottom for scroll; a search for snapshot (page with offset); ` +
	`"full" for screenshot; a number or "new" for tab; accept, accept:TEXT or dismiss for dialog; a WebMCP tool's name for page_call (with input).`

// Tool returns the browser tool.
func (b *Belt) Tool() tool.Tool {
	t := tool.NewPlanned(tool.Def{
		Name: "browser", Aliases: []string{"agent-browser.automation"}, Description: description, Untrusted: true,
		Keywords: "chrome chromium web page click form login screenshot automation webmcp",
		Doubtful: []string{"value", "text", "steps"},
		Ready:    func() error { _, err := b.program(); return err },
	}, b.plan, b.run)
	// The list of actions is written once, in their table.
	t.Input = json.RawMessage(strings.Replace(string(t.Input), `"action":{`, `"action":{"enum":["`+strings.Join(names(), `","`)+`","steps"],`, 1))
	return t
}

func ownerOf(c tool.Caller) string { return c.Org + "\x00" + c.Agent }

func keyOf(c tool.Caller, session string) lease.Key {
	return lease.Key{Owner: ownerOf(c), Name: c.Workspace + "\x00" + cmp.Or(session, "default")}
}

func (b *Belt) start(ctx context.Context, caller tool.Caller, profile string) (*session, error) {
	program, err := b.program()
	if err != nil {
		return nil, err
	}
	started, err := chromium.Start(egress.WithSandbox(ctx, b.sandbox(caller)), chromium.Options{
		Program: program, Dir: b.dir, Owner: ownerOf(caller), Profile: profile, Guard: b.guard,
	})
	return &session{Browser: started, profile: profile}, err
}

func (b *Belt) run(ctx context.Context, env tool.Env, in args) (*tool.Result, error) {
	steps, err := in.steps()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	outcomes := make([]outcome, len(steps))
	var s *session
	for i, st := range steps {
		var give func()
		if s, give, err = b.take(ctx, env, in, st); err == nil {
			outcomes[i], err = s.perform(ctx, env, st)
			give()
		}
		if errors.Is(err, lease.ErrAbsent) {
			outcomes[i], err = absent(st)
		}
		if err != nil && in.Action == "steps" {
			err = fmt.Errorf("step %d of %d (%s) failed, and only those before it were done: %w", i+1, len(steps), st.Action, err)
		}
		if err != nil {
			return nil, s.mask(err)
		}
	}
	out := outcomes[0]
	if in.Action == "steps" {
		out = outcome{Success: true, Status: outcomes[len(steps)-1].Status, Steps: outcomes}
	}
	out.Millis = new(time.Since(began).Milliseconds())
	result, err := tool.NewResult(out)
	if err == nil && s != nil {
		result.Value, result.Text = s.passwords.JSON(result.Value), s.passwords.Text(result.Text)
	}
	return result, err
}

// take borrows the call's session, which only a step that opens a URL starts.
func (b *Belt) take(ctx context.Context, env tool.Env, in args, st step) (*session, func(), error) {
	var start func() (*session, error)
	if st.opens() {
		start = func() (*session, error) { return b.start(ctx, env.Caller(), in.Profile) }
	}
	s, give, err := b.sessions.Take(ctx, keyOf(env.Caller(), in.Session), start)
	if err == nil && in.Profile != "" && in.Profile != s.profile {
		give()
		return nil, nil, tool.Errorf(tool.CodeConflict, "this session is already open, and not with the profile %q", in.Profile).
			WithHint("Close it first, or give another session_id.")
	}
	return s, give, err
}

// absent answers a step for which there is no browser.
func absent(st step) (outcome, error) {
	switch st.Action {
	case "close":
		return outcome{Success: true, says: "no browser was open"}, nil
	case "tabs":
		return outcome{Success: true, Data: []chromium.TabInfo{}, says: "no tab is open"}, nil
	}
	return outcome{}, tool.Errorf(tool.CodeNotFound, "no page is open in this session: it was never opened, lay idle, or its browser crashed").
		WithHint("Use the open action first.")
}

// remember masks a password from now on, also as a form or a script would put it in a URL.
func (s *session) remember(password string) {
	s.passwords.Add(password)
	if len(password) < 6 { // Too short to mask, however long its escapes are.
		return
	}
	escaped := url.QueryEscape(password)
	s.passwords.Add(strings.NewReplacer("~", "%7E", "%2A", "*").Replace(escaped))
	s.passwords.Add(strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(escaped))
}

func (s *session) mask(err error) error {
	if s == nil || s.passwords.Text(err.Error()) == err.Error() {
		return err
	}
	told := tool.AsError(err)
	told.Message = s.passwords.Text(told.Message)
	return told
}
