package app

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"toolrail/internal/identity"
	"toolrail/internal/server/rest"
	"toolrail/internal/telemetry"
	"toolrail/tool"
)

func (a *App) addTelemetry() {
	cfg := a.Config.Telemetry
	if cfg.OTLP != "" {
		traces := telemetry.NewTraces(cfg.OTLP, func(ctx context.Context) (map[string]string, error) {
			return a.settingsOf(identity.DefaultOrg).ExpandAll(ctx, cfg.Headers)
		}, a.Log)
		a.Gate.Observe(traces.Observe)
		a.onClose(traces.Close)
	}
	// Only a process that serves HTTP can be scraped, so only that one counts.
	counting := sync.OnceValue(func() *telemetry.Metrics {
		metrics := telemetry.NewMetrics(func() map[string]int {
			counts, _ := a.Gate.Approvals.Count(context.Background()) // A gap in the series tells of a failure.
			return counts
		})
		a.Gate.Observe(metrics.Observe)
		return metrics
	})
	a.mounts = append(a.mounts, func(mux *http.ServeMux) {
		metrics := counting()
		mux.Handle("GET /metrics", a.Guard.Wrap(func(w http.ResponseWriter, r *http.Request, c tool.Caller) {
			switch {
			case c.Org == identity.DefaultOrg && slices.Contains(cfg.Scrapers, c.Agent):
				metrics.Handler("").ServeHTTP(w, r)
			case c.Role.Has(tool.Approver):
				metrics.Handler(identity.Scope(c)).ServeHTTP(w, r)
			default:
				rest.Fail(w, tool.Errorf(tool.CodeInsufficientRole, "metrics need the approver role").WithHint("Or list this token's name under telemetry.scrapers."))
			}
		}))
	})
}
