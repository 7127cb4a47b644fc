// Package auth decides who an HTTP request is from.
package auth

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"toolrail/internal/telemetry"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// A Handler serves a request whose caller is known.
type Handler func(http.ResponseWriter, *http.Request, tool.Caller)

// A Guard lets through the requests that carry a credential. Loopback is no exception.
type Guard struct {
	// Authenticate returns the caller that a bearer token stands for.
	Authenticate func(ctx context.Context, token string) (tool.Caller, error)
	// Origins lists the web pages, beyond Toolrail's own, that may send requests.
	Origins []string
	// PublicURL is the address that clients use, if the configuration gives one.
	PublicURL string
	// Issuer is the OIDC provider whose tokens are accepted, or "".
	Issuer string
}

// Wrap returns a handler that calls next with the request's caller.
func (g *Guard) Wrap(next Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin := r.Header.Get("Origin"); origin != "" && !g.trusts(origin, r) {
			refuse(w, http.StatusForbidden, tool.Errorf(tool.CodeDenied, "requests from the page at %s are not accepted", text.Short(origin, 200)).
				WithHint("An operator can list it under origins."))
			return
		}
		g.share(w, r)
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			token = ""
		}
		caller, err := g.Authenticate(r.Context(), strings.TrimSpace(token))
		switch tool.CodeOf(err) {
		case "":
			caller.User = text.Cut(r.Header.Get("X-Allternit-User-Id"), 256)
			caller.WIH = text.Cut(r.Header.Get("X-Toolrail-WIH"), 64)
			if parent := r.Header["Traceparent"]; parent != nil {
				r = r.WithContext(telemetry.WithParent(r.Context(), parent[0]))
			}
			next(w, r, caller)
		case tool.CodeUnauthorized:
			w.Header().Set("WWW-Authenticate", g.challenge(r))
			refuse(w, http.StatusUnauthorized, tool.AsError(err))
		default:
			refuse(w, http.StatusServiceUnavailable, tool.Errorf(tool.CodeUnavailable, "%w", err).WithHint("%s", tool.AsError(err).Hint))
		}
	})
}

// share lets a page that the operator listed read its answers. It reports whether
// the request was a browser's preflight, which has no token and is now answered.
func (g *Guard) share(w http.ResponseWriter, r *http.Request) bool {
	origin, h := r.Header.Get("Origin"), w.Header()
	if !slices.Contains(g.Origins, origin) {
		return false
	}
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Expose-Headers", wire.HeaderSession+", WWW-Authenticate, Retry-After")
	if r.Method != http.MethodOptions {
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true
}

// Preflights answers the browser for every route, also one that is mounted for other methods only.
func (g *Guard) Preflights(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodOptions || !g.share(w, r) {
			routes.ServeHTTP(w, r)
		}
	})
}

// trusts accepts a page of the host that was asked. On loopback that host must
// be a loopback name too, or it is a name that someone has pointed at us.
func (g *Guard) trusts(origin string, r *http.Request) bool {
	if origin == g.PublicURL || slices.Contains(g.Origins, origin) {
		return true
	}
	page, err := url.Parse(origin)
	if err != nil {
		return false
	}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok && local.IP.IsLoopback() {
		ip, _ := netip.ParseAddr(page.Hostname())
		return page.Hostname() == "localhost" || ip.IsLoopback()
	}
	return page.Host == r.Host
}

func refuse(w http.ResponseWriter, status int, err *tool.Error) {
	wire.WriteJSON(w, status, append(wire.Encode(struct {
		Success bool `json:"success"`
		*tool.Error
	}{false, err}), '\n'))
}
