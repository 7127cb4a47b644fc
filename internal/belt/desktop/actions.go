package desktop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"toolrail/internal/display"
	"toolrail/internal/keys"
	"toolrail/internal/text"
	"toolrail/tool"
)

// details are an action's own arguments.
type details struct {
	Coordinate []int   `json:"coordinate,omitzero" min:"2" max:"2" jsonschema:"[x, y]; without it, where the pointer is"`
	Start      []int   `json:"start_coordinate,omitzero" min:"2" max:"2"`
	Text       string  `json:"text,omitzero" max:"10000" jsonschema:"Text to type, keys such as ctrl+s, or modifiers to hold during a click"`
	Key        string  `json:"key,omitzero" max:"100"`
	Repeat     int     `json:"repeat,omitzero" min:"1" max:"100"`
	Direction  string  `json:"scroll_direction,omitzero" enum:"up,down,left,right"`
	Amount     int     `json:"scroll_amount,omitzero" min:"1" max:"100"`
	Delta      []int   `json:"delta,omitzero" min:"2" max:"2" jsonschema:"[dx, dy] in pixels, to scroll by"`
	Duration   float64 `json:"duration,omitzero" min:"0" max:"60" jsonschema:"Seconds"`
	Region     []int   `json:"region,omitzero" min:"4" max:"4" jsonschema:"[left, top, right, bottom], for zoom"`
}

// A request is a call under any of the contracts.
type request struct {
	details
	action, display string
	// window narrows a screenshot to the active window.
	window bool
}

func (r request) duration() time.Duration { return time.Duration(r.Duration * float64(time.Second)) }

type size struct {
	Width  int `json:"width"`
	Height int `json:"height"`
}

type outcome struct {
	Status string `json:"status"`
	Says   string `json:"extracted_content"`
	Screen size   `json:"screen,omitzero"`
	// Origin is where on the screen a picture begins.
	Origin     []int `json:"origin,omitzero"`
	Coordinate []int `json:"coordinate,omitzero"`

	picture []byte
}

func (o *outcome) Text() string { return o.Says }

func (o *outcome) Media() []tool.Media {
	if o.picture == nil {
		return nil
	}
	return []tool.Media{{MIME: "image/png", Data: o.picture}}
}

type action struct {
	// input marks an action that a program hears, and keyboard one that goes to the active window.
	input, keyboard bool
	pictures        bool
	do              func(context.Context, *display.Display, request, *outcome) error
}

var actions = map[string]action{
	"screenshot": {pictures: true, do: screenshot}, "zoom": {pictures: true, do: screenshot}, "cursor_position": {do: cursor}, "wait": {do: wait},
	"left_click": click(display.Left, 1), "right_click": click(display.Right, 1), "middle_click": click(display.Middle, 1),
	"double_click": click(display.Left, 2), "triple_click": click(display.Left, 3), "mouse_move": click(display.Left, 0),
	"left_mouse_down": mouse(func(d *display.Display, _ request) error { return d.Button(display.Left, true) }),
	"left_mouse_up":   mouse(func(d *display.Display, _ request) error { return d.Button(display.Left, false) }),
	"left_click_drag": {input: true, do: drag}, "scroll": mouse(scroll),
	"type": keyboard(typeText), "key": keyboard(press), "hold_key": keyboard(press),
}

func names() []string { return slices.Sorted(maps.Keys(actions)) }

// check refuses what could not run, before anybody is asked to approve it.
func (r request) check() (a action, err error) {
	a, known := actions[r.action]
	needs := func(what string) error { return tool.Invalidf("%s needs %s", r.action, what) }
	switch {
	case !known:
		err = tool.Invalidf("%q is not an action", text.Short(r.action, 50)).WithHint("Use one of %s.", text.Join(names()))
	case a.keyboard && r.Text == "" && (r.Key == "" || r.action == "type"):
		err = needs("text")
	case r.action == "type" && strings.ContainsFunc(r.Text, func(c rune) bool { return unicode.IsControl(c) && !strings.ContainsRune("\t\r\n", c) }):
		err = tool.Invalidf("the text holds a control character").WithHint("Use the key action.")
	case (r.action == "mouse_move" || r.action == "left_click_drag") && r.Coordinate == nil:
		err = needs("a coordinate")
	case r.action == "scroll" && r.Direction == "" && (r.Delta == nil || r.Delta[0]|r.Delta[1] == 0):
		err = needs("a scroll_direction or a delta")
	case r.action == "zoom" && r.Region == nil:
		err = needs("a region")
	case (r.action == "wait" || r.action == "hold_key") && r.Duration == 0:
		err = needs("a duration")
	case a.input && r.action != "type":
		_, err = r.keys()
	}
	return a, err
}

func (r request) keys() ([]string, error) {
	if r.Key == "" && r.Text == "" {
		return nil, nil
	}
	return keys.Parse(cmp.Or(r.Key, r.Text))
}

// point returns a coordinate, or for nil where the pointer is.
func point(d *display.Display, coordinate []int) (image.Point, error) {
	if coordinate == nil {
		return d.Pointer()
	}
	p := image.Pt(coordinate[0], coordinate[1])
	return p, d.Check(p)
}

// target returns the window that an action's input would go to.
func (r request) target(d *display.Display, a action) (display.Window, error) {
	if a.keyboard {
		return d.Active(), nil
	}
	at, err := point(d, r.Coordinate)
	if r.action == "left_click_drag" && err == nil {
		at, err = point(d, r.Start)
	}
	return d.WindowAt(at), err
}

func screenshot(_ context.Context, d *display.Display, r request, out *outcome) (err error) {
	area := d.Bounds()
	if r.Region != nil {
		area = image.Rect(r.Region[0], r.Region[1], r.Region[2], r.Region[3])
	} else if r.window {
		area = cmp.Or(d.Active().Area, area)
	}
	out.Origin, out.Says = []int{area.Min.X, area.Min.Y}, fmt.Sprintf("%v of a screen of %d by %d pixels", area, out.Screen.Width, out.Screen.Height)
	out.picture, err = d.Screenshot(area)
	return err
}

func cursor(_ context.Context, d *display.Display, _ request, out *outcome) error {
	at, err := d.Pointer()
	out.Coordinate, out.Says = []int{at.X, at.Y}, fmt.Sprint("the pointer is at ", at)
	return err
}

func wait(ctx context.Context, _ *display.Display, r request, out *outcome) error {
	out.Says = cmp.Or(out.Says, "waited")
	select {
	case <-time.After(r.duration()):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// mouse makes an action that moves to its coordinate, and does something there with its modifiers held.
func mouse(do func(*display.Display, request) error) action {
	return action{input: true, do: func(_ context.Context, d *display.Display, r request, _ *outcome) error {
		at, err := point(d, r.Coordinate)
		if err == nil {
			err = d.Move(at)
		}
		if err != nil {
			return err
		}
		held, _ := r.keys()
		return d.Hold(held, func() error { return do(d, r) })
	}}
}

func click(b display.Button, times int) action {
	return mouse(func(d *display.Display, _ request) error { return d.Click(b, times) })
}

// notch is the pixels that one notch of the wheel is taken to scroll.
const notch = 100

func scroll(d *display.Display, r request) (err error) {
	if r.Direction != "" {
		wheel := display.WheelUp + display.Button(slices.Index([]string{"up", "down", "left", "right"}, r.Direction))
		return d.Click(wheel, cmp.Or(r.Amount, 3))
	}
	for i, wheel := range []display.Button{display.WheelLeft, display.WheelUp} {
		pixels := min(max(r.Delta[i], -100*notch), 100*notch)
		if pixels > 0 {
			wheel++
		}
		err = errors.Join(err, d.Click(wheel, (max(pixels, -pixels)+notch-1)/notch))
	}
	return err
}

func drag(ctx context.Context, d *display.Display, r request, out *outcome) error {
	to, _ := point(d, r.Coordinate) // Finding the target has checked both.
	from, _ := point(d, r.Start)
	r.Coordinate = r.Start
	return mouse(func(d *display.Display, _ request) error {
		err := d.Button(display.Left, true)
		for step := 1; step <= 10 && err == nil; step++ { // Programs take a jump for no drag.
			err = d.Move(from.Add(to.Sub(from).Mul(step).Div(10)))
			time.Sleep(10 * time.Millisecond)
		}
		return errors.Join(err, d.Button(display.Left, false))
	}).do(ctx, d, r, out)
}

func keyboard(do func(context.Context, *display.Display, request, *outcome) error) action {
	return action{input: true, keyboard: true, do: do}
}

func typeText(ctx context.Context, d *display.Display, r request, _ *outcome) error {
	return d.ToActive(func() error { return d.Type(ctx, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(r.Text)) })
}

func press(ctx context.Context, d *display.Display, r request, out *outcome) error {
	held, _ := r.keys()
	if r.action == "hold_key" {
		r.Repeat = 1
	} else {
		r.Duration = 0
	}
	return d.ToActive(func() (err error) {
		for i := 0; i < max(r.Repeat, 1) && err == nil; i++ {
			err = d.Hold(held, func() error { return wait(ctx, d, r, out) })
		}
		return err
	})
}
