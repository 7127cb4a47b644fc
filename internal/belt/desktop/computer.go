package desktop

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"time"

	"toolrail/internal/text"
	"toolrail/tool"
)

// computerArgs takes an action with its arguments beside it, or a toolset's member with them in input.
type computerArgs struct {
	Action   string `json:"action,omitzero"`
	input    `json:",inline"`
	Computer string `json:"computer_id,omitzero" jsonschema:"A display that the operator has named; by default your private one"`
	Toolset  string `json:"toolset,omitzero" enum:"computer,browser"`
	Member   string `json:"member,omitzero" jsonschema:"Another name for action, whose arguments are then in input"`
	Input    *input `json:"input,omitzero"`
	Session  string `json:"session_id,omitzero" max:"200"`
	Run      string `json:"run_id,omitzero" max:"200"`
}

type input struct {
	details  `json:",inline"`
	URL      string `json:"url,omitzero"`
	Selector string `json:"selector,omitzero"`
}

// browserActions gives the browser's action for each member of its toolset. Those marked true need no toolset.
var browserActions = map[string]struct {
	action string
	only   bool
}{
	"navigate": {"open", true}, "extract": {"get_text", true}, "get_page_text": {"get_text", true}, "read_page": {"snapshot", true}, "find": {"find", true},
	"fill": {"fill", true}, "form_input": {"fill", true}, "hover": {"hover", true}, "scroll_to": {"scroll", true}, "read_console": {"console", true},
	"tabs": {"tabs", true}, "list_tabs": {"tabs", true}, "new_tab": {"tab", true}, "switch_tab": {"tab", true}, "close_tab": {"close_tab", true},
	"screenshot": {"screenshot", false}, "left_click": {"click", false}, "type": {"type", false}, "key": {"press", false}, "scroll": {"scroll", false},
}

// split returns the call as one for a display or, if that is not nil, for the browser.
func (b *Belt) split(in computerArgs) (r request, browse map[string]any, err error) {
	given := *cmp.Or(in.Input, &in.input)
	r = request{details: given.details, action: cmp.Or(in.Action, in.Member), display: in.Computer}
	if b.cfg.Displays[in.Session] != "" {
		r.display = cmp.Or(in.Computer, in.Session)
	}
	member, known := browserActions[r.action]
	switch {
	case in.Toolset != "browser" && !member.only:
		return r, nil, nil
	case !known || given.Coordinate != nil:
		return r, nil, tool.Invalidf("the browser toolset has no %s of this form", r.action).WithHint("Give a selector, or use the browser tool.")
	}
	browse = map[string]any{"action": member.action, "url": given.URL, "selector": given.Selector, "session_id": in.Session}
	if value := cmp.Or(given.Text, given.Key, given.Direction); value != "" || member.action == "fill" {
		browse["value"] = value
	}
	if member.action == "get_text" {
		browse["selector"] = cmp.Or(given.Selector, "body")
	} else if r.action == "new_tab" {
		browse["value"] = "new"
	}
	return r, browse, nil
}

// A block is one part of a toolset member's result.
type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type computerResult struct {
	*outcome `json:",inline"`
	IsError  bool    `json:"is_error"`
	Content  []block `json:"content"`
	Session  string  `json:"session_id,omitzero"`
	Run      string  `json:"run_id,omitzero"`
}

func (b *Belt) computerTool() tool.Tool {
	t := tool.NewPlanned(tool.Def{
		Name: "computer", Kind: tool.Destructive, Safety: tool.Danger, Listing: tool.Deferred, Untrusted: true,
		Description: "See a desktop's screen, and use its mouse and keyboard. Input needs a person's approval.",
		Doubtful:    []string{"text", "input"},
		Keywords:    "gui x11 display window application screenshot",
	}, func(ctx context.Context, env tool.Env, in computerArgs) (tool.Plan, error) {
		r, browse, err := b.split(in)
		if browse != nil || err != nil { // The browser's own call is judged, and records what may be shown of the text.
			return tool.Plan{Kind: tool.Read, Safety: tool.Safe, Timeout: time.Minute, Conceal: []string{r.Text}}, err
		}
		return b.plan(ctx, env, r)
	}, b.computer)
	// The list of actions is written once, in their table. It is no enum, since the browser's members are taken too.
	t.Input = json.RawMessage(strings.Replace(string(t.Input), `"action":{`, `"action":{"description":"One of `+text.Join(names())+`",`, 1))
	return t
}

func (b *Belt) computer(ctx context.Context, env tool.Env, in computerArgs) (*computerResult, error) {
	r, browse, err := b.split(in)
	out := &outcome{Status: "completed"}
	if browse == nil && err == nil {
		out, err = b.run(ctx, env, r)
	} else if err == nil {
		var result *tool.Result
		if result, err = env.Call(ctx, "browser", browse); err == nil {
			if out.Says = result.String(); result.Media != nil {
				out.picture = result.Media[0].Data
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return &computerResult{outcome: out, Content: []block{{"text", out.Says}}, Session: in.Session, Run: in.Run}, nil
}
