package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"

	"toolrail/internal/store"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// NewID returns a random id for something that this process holds. In a cluster it begins with the replica's.
func (c *Cluster) NewID() string {
	if m := c.member(); m != nil {
		return m.id + "." + rand.Text()
	}
	return rand.Text()
}

// Relay has the replica that made an id answer a request, whose body has been read. It returns
// false, having done nothing, if that is this replica or one that cannot be reached.
func (c *Cluster) Relay(w http.ResponseWriter, r *http.Request, id string, body []byte) (answered bool) {
	m := c.member()
	holder, _, marked := strings.Cut(id, ".")
	if m == nil || !marked || holder == m.id {
		return false
	}
	to := peer{from: m, id: holder}
	if known, ok := c.addresses.Load(holder); ok {
		to.address = known.(string)
	} else if c.db.QueryRowContext(r.Context(), `SELECT address FROM replicas WHERE id = $1`, holder).Scan(&to.address) != nil {
		return false
	} else {
		c.addresses.Store(holder, to.address)
	}
	answered = true
	(&httputil.ReverseProxy{
		Transport: to, ErrorLog: slog.NewLogLogger(c.log.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.Body, p.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			// So that a request which a stopping replica turns away is known not to have run.
			p.Out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			p.Out.Header.Del("Origin") // It has been judged here, by the address that the page used.
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if answered = !errors.Is(err, errNotSent); answered {
				wire.WriteJSON(w, http.StatusBadGateway, wire.Encode(ErrLost))
			} else {
				c.addresses.Delete(holder)
				_, _ = c.awaited(r.Context(), to, err) // Either way the id is not found.
			}
		},
	}).ServeHTTP(w, r)
	return answered
}

// ErrLost is the failure of a call whose replica took it and never answered.
var ErrLost = tool.Errorf(tool.CodeUnavailable, "the replica that was running this call was lost, so its outcome is unknown").
	WithHint("Part of it may have happened. Check before you repeat it.")

// awaited reports whether a replica that could not be reached still counts as running, and if so tells the operator.
func (c *Cluster) awaited(ctx context.Context, to peer, cause error) (alive bool, err error) {
	err = c.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM replicas WHERE id = $1 AND alive_until > `+store.Now+`)`, to.id).Scan(&alive)
	if !alive {
		return false, err
	}
	if _, told := c.told.Swap(to.id, true); !told {
		c.log.Warn("a replica cannot be reached; if it is running, check its cluster.advertise", "replica", to.id, "address", to.address, "error", cause)
	}
	return true, nil
}
