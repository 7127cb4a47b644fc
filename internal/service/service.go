// Package service is a thin client of the outside APIs that an operator has set up.
package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"toolrail/internal/conf"
	"toolrail/internal/egress"
	"toolrail/internal/secret"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// Config is the way to one service.
type Config struct {
	// URL is the service's base address.
	URL string `yaml:"url"`
	// Key may hold references such as ${secret:NAME}.
	Key string `yaml:"key"`
}

// An API is one service. The operator chose its host, so that may be private.
type API struct {
	// Base is nil for a service that is not set up.
	Base *url.URL
	// KeyHeader carries the key, if it is not to be a bearer token.
	KeyHeader string

	setting, key string
	expand       secret.Expander
}

// New returns the API that a setting describes.
func New(setting string, cfg Config, expand secret.Expander) (*API, error) {
	a := &API{setting: setting, key: cfg.Key, expand: expand}
	var err error
	if cfg.URL != "" {
		if a.Base, err = egress.ParseURL(cfg.URL); err != nil {
			return nil, conf.Errorf(setting+".url", "%v", err)
		}
	}
	return a, nil
}

// Ready is for [tool.Def.Ready].
func (a *API) Ready() error {
	if a.Base == nil {
		return tool.Errorf(tool.CodeUnavailable, "the service is unavailable: it is not set up").WithHint("An operator can set %s in toolrail.yaml.", a.setting)
	}
	return nil
}

// Effects are those of reaching the service, and none if it is not set up.
func (a *API) Effects(kind tool.Kind) []tool.Effect {
	if a.Base == nil {
		return nil
	}
	return []tool.Effect{{Kind: kind, Host: egress.HostOf(a.Base)}}
}

// Owns reports whether an address is the service's own, and so may be sent its key.
func (a *API) Owns(u *url.URL) bool {
	return u.Scheme == a.Base.Scheme && egress.HostOf(u) == egress.HostOf(a.Base)
}

// Direct returns a client that follows no redirect, since that could carry a key to any host.
func Direct(client http.Client) *http.Client {
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// An Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	host   string
}

// Send makes one request of the service, with body as JSON unless it is nil.
func (a *API) Send(ctx context.Context, method string, address *url.URL, body any) (Answer, error) {
	if !a.Owns(address) {
		return Answer{}, fmt.Errorf("%s points to %s, which is not sent its key", a.Base.Host, address.Host)
	}
	var encoded []byte
	if body != nil {
		encoded = wire.Encode(body)
	}
	key, err := a.expand.Expand(ctx, "API_KEY", a.key)
	req, err1 := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(encoded))
	if err := cmp.Or(err, err1); err != nil {
		return Answer{}, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if key != "" && a.KeyHeader != "" {
		req.Header.Set(a.KeyHeader, key)
	} else if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	return Do(Direct(http.Client{}), req)
}

// Call is [API.Send] to a path under the base, for an answer that must be a success.
func (a *API) Call(ctx context.Context, method, path string, body any) (Answer, error) {
	answer, err := a.Send(ctx, method, a.Base.JoinPath(path), body)
	if err == nil {
		err = answer.Failure()
	}
	return answer, err
}

// Do sends a request once, and reads its response.
func Do(client *http.Client, req *http.Request) (Answer, error) {
	req.Header.Set("User-Agent", "Toolrail")
	resp, err := client.Do(req)
	if _, refused := errors.AsType[*tool.Error](err); refused {
		return Answer{}, errors.Unwrap(err)
	} else if err != nil {
		return Answer{}, tool.Errorf(tool.CodeUnavailable, "reaching %s: %w", req.URL.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	body, err := wire.ReadBody(resp.Body, resp.ContentLength, wire.MaxResult)
	return Answer{resp.StatusCode, resp.Header, body, req.URL.Host}, err
}

// Failure returns an error unless the answer is a success.
func (a Answer) Failure() error {
	if a.Status < http.StatusMultipleChoices {
		return nil
	}
	code := map[int]tool.Code{http.StatusNotFound: tool.CodeNotFound, http.StatusTooManyRequests: tool.CodeRateLimited}[a.Status]
	err := tool.Errorf(cmp.Or(code, tool.CodeFailed), "%s answered %d: %s", a.host, a.Status, text.Short(strings.TrimSpace(string(a.Body)), 500))
	if a.Status == http.StatusUnauthorized {
		return err.WithHint("An operator can check the service's key.")
	}
	return err
}

// Decode reads a successful answer's JSON.
func (a Answer) Decode(into any) error {
	if err := a.Failure(); err != nil {
		return err
	}
	if err := wire.Decode(a.Body, into); err != nil {
		return fmt.Errorf("the answer of %s is not in its usual form: %w", a.host, err)
	}
	return nil
}
