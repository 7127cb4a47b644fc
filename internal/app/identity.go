package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/identity"
	"toolrail/internal/secret"
	"toolrail/internal/server/auth"
	"toolrail/internal/server/console"
	"toolrail/tool"
)

func (a *App) addIdentity(ctx context.Context) (err error) {
	if a.Tokens, err = identity.OpenTokens(ctx, a.DB); err != nil {
		return err
	}
	if a.sessions, err = identity.OpenSessions(ctx, a.DB); err != nil {
		return err
	}
	a.Guard = &auth.Guard{Authenticate: a.authenticate, Origins: a.Config.Origins, PublicURL: a.Config.PublicURL}
	if cfg := a.Config.OIDC; cfg != nil {
		if err := cfg.Check(); err != nil {
			return err
		}
		a.oidc = &identity.OIDC{Config: *cfg, Secret: func(ctx context.Context) (string, error) {
			return a.settingsOf(identity.DefaultOrg).Expand(ctx, "secret", cfg.ClientSecret)
		}}
		if cfg.Audience != "" {
			a.Guard.Issuer = cfg.Issuer
		}
	}
	a.mounts = append(a.mounts, a.Guard.Mount, func(mux *http.ServeMux) {
		(&console.Console{Guard: a.Guard, Sessions: a.sessions, OIDC: a.oidc, Audit: a.Gate.Audit, Secrets: a.Gate.Secrets}).Mount(mux)
	})
	return nil
}

// settingsOf fills in references with an organization's secrets.
func (a *App) settingsOf(org string) secret.Expander {
	return secret.Expander{Vault: a.Vault, Org: org, Dir: a.File.Dir()}
}

func (a *App) authenticate(ctx context.Context, token string) (caller tool.Caller, err error) {
	switch {
	case identity.IsSession(token):
		caller, err = a.sessions.Authenticate(ctx, token)
	case a.Guard.Issuer != "" && strings.Count(token, ".") == 2:
		caller, err = a.oidc.Authenticate(ctx, token)
	default:
		caller, err = a.Tokens.Authenticate(ctx, token)
	}
	return a.housed(caller), err
}

// BaseURL returns where serve is reached: at the address given, or else the configured one.
func (a *App) BaseURL(address string) string {
	if listening := a.listening.Load(); address == "" && listening != nil {
		address = *listening
	}
	host, port, _ := net.SplitHostPort(cmp.Or(address, a.Config.Listen))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	scheme := "http://"
	if a.Config.TLS.Cert != "" {
		scheme = "https://"
	}
	return cmp.Or(a.Config.PublicURL, scheme+net.JoinHostPort(host, port))
}

// SignInLink returns a link that signs the local person in to the console at
// base, once. The code is in the fragment, which browsers send to no server.
func (a *App) SignInLink(ctx context.Context, base string) (string, error) {
	code, err := a.sessions.Link(ctx, identity.LocalPerson())
	return base + "/#signin=" + code, err
}

// TLSConfig is the tls section: the paths of two PEM files.
type TLSConfig struct {
	// Cert and Key are PEM files: the certificate chain, and its private key.
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

// Listen opens serve's address, with TLS if that is configured.
func (a *App) Listen(ctx context.Context, address string) (net.Listener, error) {
	secure, err := a.tlsConfig()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(address, a.Config.Listen))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	a.listening.Store(new(listener.Addr().String()))
	a.Gate.Egress.Reserve(listener.Addr().String())
	if secure != nil {
		return tls.NewListener(listener, secure), nil
	}
	if at, ok := listener.Addr().(*net.TCPAddr); ok && !at.IP.IsLoopback() && !strings.HasPrefix(a.Config.PublicURL, "https:") {
		a.Log.Warn("tokens will cross the network in the clear; set tls, or behind a proxy an https publicUrl", "address", at)
	}
	return listener, nil
}

// tlsConfig reads the certificate again every few seconds, so that a renewed one needs no restart.
func (a *App) tlsConfig() (*tls.Config, error) {
	if a.Config.TLS.Cert == "" {
		return nil, nil
	}
	load := func() (*tls.Certificate, error) {
		cert, err := tls.LoadX509KeyPair(conf.Locate(a.File.Dir(), a.Config.TLS.Cert), conf.Locate(a.File.Dir(), a.Config.TLS.Key))
		return &cert, err
	}
	cert, err := load()
	if err != nil {
		return nil, a.File.Explain(conf.Errorf("tls", "%v", err))
	}
	var mu sync.Mutex
	var loaded time.Time
	return &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) > 5*time.Second {
			if renewed, err := load(); err == nil { // Otherwise one of the two is yet to be replaced.
				cert = renewed
			}
			loaded = time.Now()
		}
		return cert, nil
	}}, nil
}
