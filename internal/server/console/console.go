// Package console serves the pages that people use, and signs them in.
//
// The pages are static, and do all their work through the REST door with a
// bearer credential. There is no cookie: a browser sends a host's cookies to
// every port on it, and keeps storage apart by port.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"strings"

	"toolrail/internal/text"

	"toolrail/internal/audit"
	"toolrail/internal/identity"
	"toolrail/internal/secret"
	"toolrail/internal/server/auth"
	"toolrail/internal/server/rest"
	"toolrail/internal/wire"
	"toolrail/tool"
)

//go:embed assets
var assets embed.FS

// contentPolicy allows no outside request, no inline script, and no text to be parsed as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; frame-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const (
	callbackPath = "/console/callback"
	maxSignIn    = 16 << 10
)

// Console is the door for people. OIDC may be nil.
type Console struct {
	Guard    *auth.Guard
	Sessions *identity.Sessions
	OIDC     *identity.OIDC
	Audit    *audit.Log
	Secrets  *secret.Redactor
}

// Mount adds the console to a mux.
func (c *Console) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", serveAsset)
	mux.HandleFunc("GET "+callbackPath, serveAsset)
	mux.HandleFunc("GET /console/assets/{name}", serveAsset)
	c.handle(mux, "GET /console/signin", func(*http.Request, signIn) (any, error) {
		return map[string]bool{"oidc": c.usesOIDC()}, nil
	})
	c.handle(mux, "POST /console/signin/link", func(r *http.Request, in signIn) (any, error) {
		caller, err := c.Sessions.Redeem(r.Context(), in.Code)
		return c.start(r.Context(), caller, err)
	})
	c.handle(mux, "POST /console/signout", func(r *http.Request, _ signIn) (any, error) {
		return struct{}{}, c.Sessions.End(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	})
	if !c.usesOIDC() {
		return
	}
	c.handle(mux, "POST /console/signin/begin", func(r *http.Request, _ signIn) (any, error) {
		return c.OIDC.Begin(r.Context(), c.Guard.Base(r)+callbackPath)
	})
	c.handle(mux, "POST /console/signin/finish", func(r *http.Request, in signIn) (any, error) {
		caller, err := c.OIDC.Finish(r.Context(), c.Guard.Base(r)+callbackPath, in.Code, in.Attempt)
		return c.start(r.Context(), caller, err)
	})
}

func (c *Console) usesOIDC() bool { return c.OIDC != nil && c.OIDC.Config.ClientID != "" }

type signIn struct {
	Code string `json:"code"`
	identity.Attempt
}

// handle adds a route that needs no credential, and so takes little and tells little.
func (c *Console) handle(mux *http.ServeMux, pattern string, serve func(*http.Request, signIn) (any, error)) {
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		var in signIn
		body, err := wire.ReadBody(r.Body, r.ContentLength, maxSignIn)
		if err != nil || len(body) > 0 && wire.Decode(body, &in) != nil {
			rest.Fail(w, tool.Errorf(tool.CodeInvalidArguments, "the body must be a JSON object of up to %d KiB", maxSignIn>>10))
			return
		}
		out, err := serve(r, in)
		if err != nil {
			failure := tool.AsError(err)
			failure.Message, failure.Hint = c.Secrets.Text(failure.Message), c.Secrets.Text(failure.Hint)
			rest.Fail(w, failure)
			return
		}
		rest.Reply(w, http.StatusOK, wire.Encode(out))
	})
}

// start records a sign-in, and gives it a session.
func (c *Console) start(ctx context.Context, who tool.Caller, err error) (any, error) {
	if err == nil {
		err = c.Audit.Append(&audit.Record{
			Key:  audit.Key{Org: who.Org, Agent: who.Agent, Tool: "console.signin", Outcome: audit.OK},
			Call: text.ID(13), Door: "console", Department: who.Department, Role: who.Role, Remote: who.Remote,
			Body: audit.Body{Args: []byte("{}")},
		})
	}
	if err != nil {
		return nil, err
	}
	token, err := c.Sessions.Start(ctx, who)
	return map[string]string{"token": token}, err
}

// contentTypes is spelled out because the system's table, on Windows, can be wrong about scripts.
var contentTypes = map[string]string{
	"html": "text/html; charset=utf-8", "js": "text/javascript; charset=utf-8", "css": "text/css; charset=utf-8", "svg": "image/svg+xml",
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	if name == "" {
		name = "index.html"
	}
	content, err := fs.ReadFile(assets, "assets/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	for header, value := range map[string]string{
		"Content-Type": contentTypes[name[strings.LastIndexByte(name, '.')+1:]], "Content-Security-Policy": contentPolicy, "Cache-Control": "no-cache",
		"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer", "Cross-Origin-Opener-Policy": "same-origin",
	} {
		w.Header().Set(header, value)
	}
	_, _ = w.Write(content) // Nothing can be told to a client that has gone.
}
