package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"toolrail/internal/cluster"
	"toolrail/internal/gate"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// lending governs a tool that runs in the client's own process. Such a call is
// one pass along the gate's path, in two requests: authorize returns when the
// path reaches the tool, and complete gives what the tool returned.
type lending struct {
	gate     *gate.Gate
	replicas *cluster.Cluster
	open     sync.Map // By ticket.
}

// A loan is a call whose tool is running at the client.
type loan struct {
	org, agent string
	outcome    chan wire.Object
	// done is closed once reply is set.
	done  chan struct{}
	reply func(http.ResponseWriter)
}

func (l *lending) authorize(w http.ResponseWriter, r *http.Request, caller tool.Caller) {
	began, ticket, reached := time.Now(), l.replicas.NewID(), make(chan json.RawMessage, 1)
	lent := &loan{org: caller.Org, agent: caller.Agent, outcome: make(chan wire.Object, 1), done: make(chan struct{})}
	req, err := l.read(r, caller, func(ctx context.Context, _ tool.Env, args json.RawMessage) (*tool.Result, error) {
		l.open.Store(ticket, lent)
		defer l.open.Delete(ticket)
		reached <- args
		return lent.wait(ctx)
	})
	if err != nil {
		Fail(w, err)
		return
	}
	go func() {
		defer close(lent.done)
		result, err := l.gate.Call(context.WithoutCancel(r.Context()), req) // The call's own timeout ends it.
		status, body := Answer(req.Tool, result, err, time.Since(began))
		lent.reply = func(w http.ResponseWriter) { replyToCall(w, status, body, err) }
	}()
	select {
	case args := <-reached:
		Reply(w, http.StatusOK, wire.Encode(map[string]any{"success": true, "ticket": ticket, "args": wire.Raw(args)}))
	case <-lent.done:
		lent.reply(w)
	}
}

func (l *lending) read(r *http.Request, caller tool.Caller, run func(context.Context, tool.Env, json.RawMessage) (*tool.Result, error)) (gate.Request, error) {
	req := gate.Request{Caller: caller, Door: "sdk"}
	fields, err := ReadBody(r)
	if err == nil {
		err = readCall(fields, &req)
	}
	if err != nil {
		return req, err
	}
	def := tool.Def{
		Name: req.Tool, Input: json.RawMessage(fields.Get("input_schema")), Strict: string(fields.Get("strict")) == "true",
		Kind: tool.Kind(fields.Text("kind")), Safety: tool.Safety(fields.Text("safety_level")),
	}
	req.Whole = true
	req.Outside, err = l.gate.Registry.Loaded(caller.Org).Outside(tool.Tool{Def: def, Run: run})
	return req, err
}

func (l *loan) wait(ctx context.Context) (*tool.Result, error) {
	select {
	case outcome := <-l.outcome:
		if message := outcome.Text("error"); message != "" {
			return nil, tool.Errorf(tool.CodeFailed, "%s", message)
		}
		return &tool.Result{Value: json.RawMessage(outcome.Get("result"))}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lending) complete(w http.ResponseWriter, r *http.Request, caller tool.Caller) {
	fields, err := ReadBody(r)
	if err != nil {
		Fail(w, err)
		return
	}
	if l.replicas.Relay(w, r, fields.Text("ticket"), fields.Raw()) {
		return
	}
	found, _ := l.open.Load(fields.Text("ticket"))
	lent, open := found.(*loan)
	if !open || lent.org != caller.Org || lent.agent != caller.Agent || !l.open.CompareAndDelete(fields.Text("ticket"), found) {
		Fail(w, tool.Errorf(tool.CodeNotFound, "no call is open under that ticket").WithHint("It was completed, or its time was up. The audit says which."))
		return
	}
	lent.outcome <- fields
	<-lent.done
	lent.reply(w)
}
