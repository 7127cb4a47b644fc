package messages

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"toolrail/internal/notify"
	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/tool"
)

type outbound struct {
	Action   string   `json:"action,omitzero" enum:"send,broadcast,status,channels" jsonschema:"By default send"`
	Channel  string   `json:"channel,omitzero" jsonschema:"Not needed if there is only one"`
	Channels []string `json:"targets,omitzero" max:"20" jsonschema:"For broadcast: the channels; by default all"`
	Message  string   `json:"message,omitzero" max:"40000" jsonschema:"Plain text"`
	Title    string   `json:"title,omitzero" max:"200"`
	DryRun   bool     `json:"dryRun,omitzero"`
	ID       string   `json:"id,omitzero" jsonschema:"For status"`
}

type routed struct {
	Message string `json:"message" min:"1" max:"40000" jsonschema:"Plain text"`
	Title   string `json:"title,omitzero" max:"200"`
	Routes  []struct {
		Channel    string `json:"channel"`
		BestEffort bool   `json:"bestEffort,omitzero" jsonschema:"Its failure is not the call's"`
	} `json:"routes" min:"1" max:"20"`
}

// A delivery is how a message stands in one channel: sent, queued, failed or dry_run.
type delivery struct {
	Channel string `json:"channel"`
	Status  string `json:"status"`
	Parts   int    `json:"parts"`
	Error   string `json:"error,omitzero"`
}

type receipt struct {
	ID         string     `json:"id,omitzero"`
	Deliveries []delivery `json:"deliveries,omitempty"`
	Channels   []string   `json:"channels,omitempty"`
	Note       string     `json:"note,omitzero"`
}

func (r routed) outbound() (out outbound, optional []string) {
	out = outbound{Action: "broadcast", Message: r.Message, Title: r.Title}
	for _, route := range r.Routes {
		if out.Channels = append(out.Channels, route.Channel); route.BestEffort {
			optional = append(optional, route.Channel)
		}
	}
	return out, optional
}

// Tools returns outbound_message and channel_send.
func (o *Outbox) Tools() []tool.Tool {
	def := tool.Def{
		Name: "outbound_message", Safety: tool.Danger, Listing: tool.Deferred, Timeout: time.Minute, Keywords: "slack discord telegram teams email mail ntfy webhook notify",
		Description: "Send a message to people, through a channel that the operator has set up.",
		Ready: func() error {
			if len(o.Channels) > 0 {
				return nil
			}
			return tool.Errorf(tool.CodeUnavailable, "no channel is set up").WithHint("An operator lists them under channels, in the configuration.")
		},
	}
	several := def
	several.Name, several.SameAs, several.Description = "channel_send", def.Name, "Send one message through several channels."
	return []tool.Tool{
		tool.NewPlanned(def, o.plan, func(ctx context.Context, env tool.Env, in outbound) (receipt, error) {
			return o.run(ctx, env.Caller(), in, nil)
		}),
		tool.NewPlanned(several, func(ctx context.Context, env tool.Env, in routed) (tool.Plan, error) {
			out, _ := in.outbound()
			return o.plan(ctx, env, out)
		}, func(ctx context.Context, env tool.Env, in routed) (receipt, error) {
			out, optional := in.outbound()
			return o.run(ctx, env.Caller(), out, optional)
		}),
	}
}

func (o *Outbox) namesFor(org string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.Channels)), func(name string) bool { return o.Channels[name].Org != org })
}

func (o *Outbox) chosen(org string, in outbound) ([]string, error) {
	known, names := o.namesFor(org), slices.Clone(in.Channels)
	if in.Channel != "" {
		names = append(names, in.Channel)
	}
	if names == nil && (in.Action == "broadcast" || len(known) == 1) {
		names = known
	}
	switch {
	case strings.TrimSpace(in.Message) == "":
		return nil, tool.Errorf(tool.CodeInvalidArguments, "message is required")
	case len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(known, name) }):
		return nil, tool.Errorf(tool.CodeNotFound, "%q does not name your channels", text.Join(names)).WithHint("They are: %s.", cmp.Or(text.Join(known), "none"))
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

// plan makes each channel an effect, so that a grant for one says nothing of another.
func (o *Outbox) plan(_ context.Context, env tool.Env, in outbound) (plan tool.Plan, err error) {
	if in.Action == "status" || in.Action == "channels" || in.DryRun {
		return tool.Plan{Kind: tool.Read, Safety: tool.Safe}, nil
	}
	names, err := o.chosen(env.Caller().Org, in)
	for _, name := range names {
		plan.Effects = append(plan.Effects, tool.Effect{Kind: tool.Write, Command: []string{"send", name}})
	}
	return plan, err
}

func (o *Outbox) run(ctx context.Context, c tool.Caller, in outbound, optional []string) (r receipt, err error) {
	switch in.Action {
	case "channels":
		return receipt{Channels: o.namesFor(c.Org)}, nil
	case "status":
		return o.status(ctx, c.Org, in.ID)
	}
	names, err := o.chosen(c.Org, in)
	if err != nil {
		return r, err
	}
	m := notify.Message{ID: "msg_" + text.ID(16), Type: "message.sent", Title: o.Redact(c.Org, in.Title), Text: o.Redact(c.Org, strings.TrimSpace(in.Message))}
	m.Data = map[string]string{"id": m.ID, "org": c.Org, "agent": c.Agent, "title": m.Title, "text": m.Text}
	if in.DryRun {
		for _, name := range names {
			r.Deliveries = append(r.Deliveries, delivery{Channel: name, Status: "dry_run", Parts: len(o.Channels[name].Split(m))})
		}
		return r, nil
	}
	if err := o.DB.Tx(ctx, func(tx *sql.Tx) error { return o.enqueue(ctx, tx, c.Org, names, m) }); err != nil {
		return r, err
	}
	if r, err = o.await(ctx, c.Org, names, m.ID); err != nil {
		return r, err
	}
	for _, d := range r.Deliveries {
		if d.Status == "failed" && !slices.Contains(optional, d.Channel) {
			return r, tool.Errorf(tool.CodeFailed, "%s was not delivered to %s: %s", m.ID, d.Channel, d.Error).WithHint("The status action says how any other channel did.")
		}
	}
	return r, nil
}

func (o *Outbox) enqueue(ctx context.Context, tx *sql.Tx, org string, names []string, m notify.Message) error {
	var queued int
	_, err := tx.ExecContext(ctx, `DELETE FROM outbox WHERE created < $1`, time.Now().Add(-keep).UnixMilli())
	if err := cmp.Or(err, tx.QueryRowContext(ctx, `SELECT count(*) FROM outbox WHERE org = $1 AND status = 'queued'`, org).Scan(&queued)); err != nil {
		return err
	} else if queued >= maxQueued {
		return tool.Errorf(tool.CodeRateLimited, "%d messages are waiting to be delivered", queued).WithHint("A channel may be down. Tell the user.")
	}
	for _, name := range names {
		for _, part := range o.Channels[name].Split(m) {
			if _, err := tx.ExecContext(ctx, `INSERT INTO outbox (id, org, channel, status, attempts, next, created, error, body)
				VALUES ($1, $2, $3, 'queued', 0, 0, $4, '', $5)`, m.ID, org, name, time.Now().UnixMilli(), store.JSON{V: part}); err != nil {
				return err
			}
		}
	}
	return nil
}

// await delivers for a few seconds, so that most calls can say how it went.
func (o *Outbox) await(ctx context.Context, org string, names []string, id string) (receipt, error) {
	brief, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for {
		var sending sync.WaitGroup // Side by side, so that a silent channel does not use up the others' time.
		for _, name := range names {
			sending.Go(func() { _ = o.drain(brief, name) }) // It stays queued.
		}
		sending.Wait()
		r, err := o.status(context.WithoutCancel(ctx), org, id)
		if err != nil || r.Note == "" || brief.Err() != nil {
			return r, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (o *Outbox) status(ctx context.Context, org, id string) (r receipt, err error) {
	r.ID = id // In the alphabet, failed comes before queued, and that before sent.
	r.Deliveries, err = store.All(ctx, o.DB, func(rows *sql.Rows, d *delivery) error { return rows.Scan(&d.Channel, &d.Status, &d.Parts, &d.Error) },
		`SELECT channel, min(status), count(*), max(error) FROM outbox WHERE id = $1 AND org = $2 GROUP BY channel`, id, org)
	if err == nil && len(r.Deliveries) == 0 {
		err = tool.Errorf(tool.CodeNotFound, "there is no message %q", id).WithHint("A message's outcome is kept for a week.")
	}
	if slices.ContainsFunc(r.Deliveries, func(d delivery) bool { return d.Status == "queued" }) {
		r.Note = "It is stored, and a running `toolrail serve` keeps trying for a day. Do not send it again."
	}
	return r, err
}
