package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"toolrail/internal/cluster"
	"toolrail/internal/server/peer"
	"toolrail/internal/server/rest"
	"toolrail/tool"
)

// readiness is what a load balancer is told.
type readiness struct {
	draining atomic.Bool
	watched  atomic.Bool
}

// Serving starts what only a long-lived server does. That ends when ctx does.
func (a *App) Serving(ctx context.Context) {
	for _, run := range a.serving {
		go run(ctx)
	}
}

// Handler returns every HTTP door.
func (a *App) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { rest.Reply(w, http.StatusOK, []byte(`{"ok":true}`)) })
	mux.HandleFunc("GET /readyz", a.ready)
	rest.Mount(mux, a.Gate, a.Guard, a.replicas, a.routes)
	for _, mount := range a.mounts {
		mount(mux)
	}
	return a.Guard.Preflights(mux)
}

func (a *App) ready(w http.ResponseWriter, r *http.Request) {
	if a.watched.Store(true); a.draining.Load() {
		rest.Fail(w, tool.Errorf(tool.CodeUnavailable, "this replica is stopping"))
	} else if err := a.DB.Ready(r.Context()); err != nil {
		rest.Fail(w, err)
	} else {
		rest.Reply(w, http.StatusOK, []byte(`{"ok":true}`))
	}
}

// drainFor is how long running calls have to finish after a signal.
func (a *App) drainFor() time.Duration {
	if a.server.URL != "" {
		return a.Config.Cluster.Drain.Or(20 * time.Second)
	}
	return a.Config.Cluster.Drain.Or(5 * time.Second)
}

// Serve answers on a listener until ctx ends, and then drains. It calls started once nothing is left to refuse the start.
func (a *App) Serve(ctx context.Context, listener net.Listener, started func() error) error {
	// A relay keeps little, so the collector would run every few hundred calls.
	// This is never touched, and so takes no real memory.
	defer runtime.KeepAlive(make([]byte, 32<<20))

	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	doors := a.Handler()
	servers, listeners := []*http.Server{a.httpServer(calls, doors)}, []net.Listener{listener}
	if a.replicas != nil {
		cfg, err := a.clusterConfig(ctx)
		if err != nil {
			return a.File.Explain(err)
		}
		inner, err := a.replicas.Join(ctx, cfg, listener.Addr())
		if err != nil {
			return a.File.Explain(err)
		}
		defer inner.Close()
		mux := http.NewServeMux()
		mux.Handle("/", doors)
		mux.Handle("POST "+peer.Path, peer.Handler(a.Gate))
		servers, listeners = append(servers, a.httpServer(calls, a.replicas.Admit(mux))), append(listeners, inner)
		servers[1].HTTP2 = cluster.Pings
	}
	if err := started(); err != nil {
		return err
	}
	failed := make(chan error, len(servers))
	for i, server := range servers {
		go func() { failed <- server.Serve(listeners[i]) }()
	}
	a.Serving(ctx)
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return a.drain(calls, abandon, servers)
	}
}

func (a *App) httpServer(calls context.Context, h http.Handler) *http.Server {
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if a.draining.Load() && r.ProtoMajor == 1 { // So that the client's next request goes to another.
				w.Header().Set("Connection", "close")
			}
			h.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return calls },
	}
}

// drain gives a balancer time to notice, and then the running calls time to finish.
// Those that outlast it are cancelled, and given time to be recorded as that.
func (a *App) drain(calls context.Context, abandon func(), servers []*http.Server) (err error) {
	if a.draining.Store(true); a.watched.Load() {
		time.Sleep(a.Config.Cluster.Linger.Or(5 * time.Second))
	}
	defer time.AfterFunc(a.drainFor(), abandon).Stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(calls), a.drainFor()+2*time.Second)
	defer cancel()
	for _, server := range servers {
		if server.Shutdown(last) != nil {
			err = errors.Join(err, server.Close())
		}
	}
	return err
}
