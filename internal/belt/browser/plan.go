package browser

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"toolrail/internal/chromium"
	"toolrail/internal/egress"
	"toolrail/internal/lease"
	"toolrail/internal/text"
	"toolrail/tool"
)

// steps returns the call's steps, once each has what its action needs.
func (in args) steps() ([]step, error) {
	if (in.Action == "steps") != (len(in.Steps) > 0) {
		return nil, tool.Invalidf("the 'steps' action and a list of steps go together")
	}
	if in.Action != "steps" {
		return []step{in.step}, in.check()
	}
	steps := make([]step, len(in.Steps))
	for i, fields := range in.Steps {
		raw, _ := jsonv2.Marshal(fields)
		err := jsonv2.Unmarshal(raw, &steps[i], jsonv2.RejectUnknownMembers(true))
		switch s := steps[i]; {
		case err != nil:
			err = tool.Invalidf("it may hold the strings action, url, selector, value and path, and the numbers timeout, offset and limit")
		case s.Action == "page_call": // Its approval could not show a tool that is not there yet.
			err = tool.Invalidf("page_call must be a call of its own")
		case min(s.Timeout, float64(s.Offset), float64(s.Limit)) < 0 || s.Timeout > 60_000 || s.Limit > 100_000:
			err = tool.Invalidf("its timeout, offset or limit is out of range")
		default:
			err = s.check()
		}
		if err != nil {
			return nil, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return steps, nil
}

func (s step) check() error {
	a, known := actions()[s.Action]
	needs := func(what string) bool { return strings.Contains(a.needs, what) }
	switch {
	case !known:
		return tool.Invalidf("%q is not an action", text.Short(s.Action, 50)).WithHint("Use one of %s.", text.Join(names()))
	case needs("url") && s.URL == "":
		return tool.Invalidf("URL required for '%s' action", s.Action)
	case needs("selector value") && (s.Selector == "" || s.Value == nil):
		return tool.Invalidf("Selector and value required for '%s' action", s.knownAs())
	case needs("selector") && s.Selector == "":
		return tool.Invalidf("Selector required for '%s' action", s.knownAs())
	case a.needs == "value" && s.value() == "":
		return tool.Invalidf("Value required for '%s' action", s.Action)
	case needs("path") && s.Path == "":
		return tool.Invalidf("Path required for '%s' action", s.Action)
	case s.Action == "wait" && s.Selector == "" && s.Timeout == 0:
		return tool.Invalidf("Timeout or selector required for 'wait' action")
	case s.Action == "download" && (s.Selector == "") == (s.URL == ""):
		return tool.Invalidf("Selector or URL required for 'download' action")
	case s.Action == "type" && len(s.value()) > 5000:
		return tool.Errorf(tool.CodeTooLarge, "type takes at most 5000 bytes").WithHint("Use fill for long text.")
	case s.URL != "" && !s.opens():
		return tool.Invalidf("%s takes no url", s.Action).WithHint("Open the page first.")
	}
	_, err := s.address()
	return err
}

func (s step) knownAs() string {
	if s.Action == "fill" || s.Action == "type" {
		return "fill/type"
	}
	return s.Action
}

func (s step) opens() bool {
	return s.Action == "open" || s.Action == "tab" && s.value() == "new" || s.Action == "download" && s.URL != ""
}

func (s step) types() bool { return s.Action == "fill" || s.Action == "type" }

// address returns the URL that the step opens.
func (s step) address() (*url.URL, error) {
	if s.URL == "" || s.URL == "about:blank" {
		return &url.URL{Scheme: "about", Opaque: "blank"}, nil
	}
	return egress.ParseURL(s.URL)
}

// effects lists what a step touches, given the URL of the page that it starts on.
func (s step) effects(page string) []tool.Effect {
	if u, err := s.address(); s.opens() && err == nil {
		page = u.String()
	}
	kind := actions()[s.Action].kind
	effects := []tool.Effect{{Kind: kind}}
	if !actions()[s.Action].offPage {
		effects[0].Host = chromium.HostOf(page)
	}
	switch {
	case s.Action == "upload":
		effects = append(effects, tool.Effect{Kind: tool.Read, Path: s.Path})
	case s.Action == "download", s.Action == "screenshot" && s.Path != "":
		effects = append(effects, tool.Effect{Kind: tool.Write, Path: s.Path})
	}
	return effects
}

func (b *Belt) plan(ctx context.Context, env tool.Env, in args) (tool.Plan, error) {
	plan := tool.Plan{Kind: tool.Read, Timeout: 15 * time.Second}
	steps, err := in.steps()
	if err != nil {
		return plan, err
	}
	page := ""
	s, give, absent := b.sessions.Take(ctx, keyOf(env.Caller(), in.Session), nil)
	if absent == nil {
		defer give()
		page = s.Status().URL
	}
	present := absent == nil // The page is still the one that can be looked at now.
	for _, st := range steps {
		var target chromium.Match
		spells := st.Action == "press" && utf8.RuneCountInString(st.value()) == 1
		if present && (st.Selector != "" || spells) && actions()[st.Action].kind != tool.Read {
			target = s.Peek(ctx, cmp.Or(st.Selector, ":focus"))
			plan.Subject = strings.TrimPrefix(plan.Subject+"; "+target.What+" on "+s.passwords.Text(page), "; ")
			if host := chromium.HostOf(target.Origin); host != "" && host != chromium.HostOf(page) {
				plan.Effects = append(plan.Effects, tool.Effect{Kind: tool.Write, Host: host})
			}
		}
		// A field that cannot be looked at yet may be for a password.
		if (st.types() || spells) && (target.Secret || target.Count != 1) {
			plan.Conceal = append(plan.Conceal, st.value())
		}
		plan.Effects, plan.Timeout = append(plan.Effects, st.effects(page)...), plan.Timeout+st.limit()
		if present = present && (st.types() || st.Action == "select"); st.opens() {
			page = st.URL
		}
	}
	for _, e := range plan.Effects {
		if plan.Kind = plan.Kind.Max(e.Kind); e.Path != "" && err == nil {
			_, err = env.Files().Resolve(e.Path)
		}
	}
	if absent == nil && err == nil {
		plan.Preview = func() tool.Preview { return b.preview(keyOf(env.Caller(), in.Session)) }
		if in.Action == "page_call" {
			err = s.planPageCall(&plan, in.step)
		}
	}
	plan.Effects = slices.CompactFunc(plan.Effects, func(a, b tool.Effect) bool { return a.Kind == b.Kind && a.String() == b.String() })
	return plan, err
}

// preview shows an approver the page.
func (b *Belt) preview(key lease.Key) (p tool.Preview) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if s, give, err := b.sessions.Take(ctx, key, nil); err == nil {
		defer give()
		if picture := s.Glance(ctx); picture != nil {
			p.Image = &tool.Media{MIME: "image/png", Data: picture}
		}
	}
	return p
}
