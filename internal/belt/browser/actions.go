package browser

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"toolrail/internal/chromium"
	"toolrail/tool"
)

// An action is what a step's action name stands for.
type action struct {
	kind tool.Kind
	// needs names its required arguments.
	needs string
	// offPage marks one that does not touch the current page, and so works whatever state that is in.
	offPage bool
	// One of onTab and onBrowser does the work, and fills in the turn's outcome.
	onTab     func(*turn, context.Context, *chromium.Tab) error
	onBrowser func(*turn, context.Context) error
}

var actions = sync.OnceValue(func() map[string]action {
	const read, write = tool.Read, tool.Write
	return map[string]action{
		"open":       {kind: read, needs: "url", onTab: (*turn).open},
		"back":       {kind: read, onTab: func(_ *turn, ctx context.Context, t *chromium.Tab) error { return t.Back(ctx) }},
		"snapshot":   {kind: read, onTab: (*turn).snapshot},
		"find":       {kind: read, needs: "selector", onTab: (*turn).find},
		"get_text":   {kind: read, needs: "selector", onTab: (*turn).get},
		"get_html":   {kind: read, needs: "selector", onTab: (*turn).get},
		"get_value":  {kind: read, needs: "selector", onTab: (*turn).get},
		"screenshot": {kind: read, onTab: (*turn).screenshot},
		"wait":       {kind: read, onBrowser: (*turn).wait},
		"scroll":     {kind: read, onTab: (*turn).scroll},
		"hover":      {kind: read, needs: "selector", onTab: (*turn).point},
		"click":      {kind: write, needs: "selector", onTab: (*turn).point},
		"check":      {kind: write, needs: "selector", onTab: (*turn).point},
		"uncheck":    {kind: write, needs: "selector", onTab: (*turn).point},
		"fill":       {kind: write, needs: "selector value", onTab: (*turn).enter},
		"type":       {kind: write, needs: "selector value", onTab: (*turn).enter},
		"select":     {kind: write, needs: "selector value", onTab: (*turn).enter},
		"press":      {kind: write, needs: "value", onTab: (*turn).press},
		"upload":     {kind: write, needs: "selector path", onTab: (*turn).upload},
		"download":   {kind: write, needs: "path", onTab: (*turn).download},
		"dialog":     {kind: write, needs: "value", onBrowser: (*turn).dialog},
		"console":    {kind: read, onBrowser: (*turn).console},
		"page_tools": {kind: read, onBrowser: (*turn).pageTools},
		"page_call":  {kind: write, needs: "value", onTab: (*turn).pageCall},
		"tab":        {kind: read, needs: "value", onBrowser: (*turn).tab},
		"tabs":       {kind: read, offPage: true, onBrowser: (*turn).tabs},
		"close_tab":  {kind: read, offPage: true, onBrowser: (*turn).closeTab},
		"close":      {kind: read, offPage: true, onBrowser: func(u *turn, _ context.Context) error { u.session.Close(); return nil }},
	}
})

func names() []string { return slices.Sorted(maps.Keys(actions())) }

// A turn is one step being taken.
type turn struct {
	step
	session *session
	env     tool.Env
	out     outcome
}

func (s *session) perform(ctx context.Context, env tool.Env, st step) (outcome, error) {
	before := s.Status()
	// The page may have moved to another host since the call was judged.
	if err := env.Check(st.effects(before.URL)[0]); err != nil {
		return outcome{}, err
	}
	u, a := &turn{step: st, session: s, env: env}, actions()[st.Action]
	if s.Judge(env.Check); a.kind == tool.Read {
		s.Look()
	}
	var err error
	if a.onBrowser != nil {
		err = a.onBrowser(u, ctx)
	} else {
		err = u.onTab(ctx, a.onTab)
	}
	if err != nil {
		return u.out, err
	}
	if u.out.Success, u.out.says = true, cmp.Or(u.out.says, "done"); s.Alive() {
		u.out.Status, u.out.Notes = s.Status(), s.Notes()
		u.out.moved = u.out.moved || u.out.URL != before.URL || u.out.Title != before.Title
	}
	return u.out, nil
}

func (u *turn) onTab(ctx context.Context, do func(*turn, context.Context, *chromium.Tab) error) error {
	return u.session.Do(ctx, u.limit(), func(ctx context.Context, t *chromium.Tab) error { return do(u, ctx, t) })
}

func (u *turn) open(ctx context.Context, t *chromium.Tab) error {
	address, _ := u.address()
	u.out.says, u.out.moved = "opened", true
	return t.Open(ctx, address.String())
}

func (u *turn) get(ctx context.Context, t *chromium.Tab) error {
	content, err := t.Read(ctx, u.Selector, strings.TrimPrefix(u.Action, "get_"))
	u.out.Data, u.out.says = &content, cmp.Or(content, "(empty)")
	return err
}

func (u *turn) screenshot(ctx context.Context, t *chromium.Tab) error {
	if !slices.Contains([]string{"", "full"}, u.value()) {
		return tool.Invalidf(`a screenshot's value is "full", or is left out`)
	}
	picture, err := t.Screenshot(ctx, u.Selector, u.value() == "full")
	if u.out.picture = picture; err != nil || u.Path == "" {
		return err
	}
	u.out.Screenshot, u.out.says = picture, "saved "+u.Path
	return u.env.Files().Update(ctx, u.Path, func([]byte) ([]byte, error) { return picture, nil })
}

func (u *turn) wait(ctx context.Context) error {
	if u.Selector != "" {
		return u.onTab(ctx, func(u *turn, ctx context.Context, t *chromium.Tab) error {
			m, err := t.Wait(ctx, u.Selector)
			u.out.says = m.What + " is there"
			return err
		})
	}
	select {
	case <-time.After(u.limit()):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (u *turn) scroll(ctx context.Context, t *chromium.Tab) (err error) {
	way := u.value()
	if way == "" && u.Selector == "" {
		way = "down"
	}
	if !slices.Contains([]string{"", "up", "down", "left", "right", "top", "bottom"}, way) {
		return tool.Invalidf("%q is not a way to scroll", way).WithHint("Use up, down, left, right, top or bottom; or only a selector, to bring it into view.")
	}
	u.out.says, err = t.Scroll(ctx, u.Selector, way)
	return err
}

func (u *turn) point(ctx context.Context, t *chromium.Tab) (err error) {
	var what string
	switch u.Action {
	case "click":
		what, err = t.Click(ctx, u.Selector)
	case "hover":
		what, err = t.Hover(ctx, u.Selector)
	default:
		if u.Value != nil { // A value of "false" must not be taken for its opposite.
			return tool.Invalidf("%s takes no value", u.Action).WithHint("Use check or uncheck.")
		}
		what, err = t.Check(ctx, u.Selector, u.Action == "check")
	}
	u.out.says = u.Action + "ed " + what
	return err
}

func (u *turn) enter(ctx context.Context, t *chromium.Tab) error {
	do := t.Select
	switch u.Action {
	case "fill":
		do = t.Fill
	case "type":
		do = t.Type
	}
	m, err := do(ctx, u.Selector, u.value())
	if u.out.says = "set " + m.What; m.Secret {
		u.session.remember(u.value())
	}
	return err
}

func (u *turn) press(ctx context.Context, t *chromium.Tab) error {
	return t.Press(ctx, u.Selector, u.value())
}

func (u *turn) upload(ctx context.Context, t *chromium.Tab) error {
	file, err := u.env.Files().Open(u.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	what, err := t.Upload(ctx, u.Selector, filepath.Base(u.Path), file)
	u.out.says = "gave " + u.Path + " to " + what
	return err
}

func (u *turn) download(ctx context.Context, t *chromium.Tab) error {
	address, _ := u.address()
	name, content, err := t.Download(ctx, u.Selector, address.String())
	if err != nil {
		return err
	}
	u.out.Data = map[string]any{"path": u.Path, "name": name, "bytes": len(content)}
	u.out.says = fmt.Sprintf("saved %q as %s (%d bytes)", name, u.Path, len(content))
	return u.env.Files().Update(ctx, u.Path, func([]byte) ([]byte, error) { return append([]byte{}, content...), nil })
}

func (u *turn) dialog(ctx context.Context) error {
	var reply *string
	answer, typed, given := strings.Cut(u.value(), ":")
	if given {
		reply = &typed
	}
	if answer != "accept" && answer != "dismiss" {
		return tool.Invalidf("a dialog's value is accept, accept:TEXT or dismiss")
	}
	return u.session.Answer(ctx, u.limit(), answer == "accept", reply)
}

func (u *turn) console(context.Context) error {
	messages := u.session.Console()
	u.out.Data, u.out.says = messages, listing(messages, "no new messages", func(m chromium.Message) string { return m.Level + ": " + m.Text })
	return nil
}

func (u *turn) tabs(context.Context) error {
	tabs := u.session.Tabs()
	u.out.Data, u.out.says = tabs, listing(tabs, "no tab is open", func(t chromium.TabInfo) string {
		return fmt.Sprintf("%d %s %q%s", t.Number, t.URL, t.Title, map[bool]string{true: " (current)"}[t.Current])
	})
	return nil
}

func (u *turn) tabNumber() (int, error) {
	number, err := strconv.Atoi(cmp.Or(u.value(), "0"))
	if err != nil {
		return 0, tool.Invalidf("%q is not a tab's number", u.value()).WithHint("List them with the tabs action.")
	}
	return number, nil
}

func (u *turn) tab(ctx context.Context) error {
	if u.opens() {
		if _, err := u.session.NewTab(ctx); err != nil {
			return err
		}
		return u.onTab(ctx, (*turn).open)
	}
	number, err := u.tabNumber()
	if u.out.moved = true; err != nil {
		return err
	}
	return u.session.SwitchTab(ctx, number)
}

func (u *turn) closeTab(context.Context) error {
	number, err := u.tabNumber()
	if err != nil {
		return err
	}
	return u.session.CloseTab(number)
}
