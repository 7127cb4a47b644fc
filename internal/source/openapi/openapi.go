// Package openapi makes a tool of each operation in an OpenAPI 3 document.
package openapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-yaml"

	"toolrail/internal/conf"
	"toolrail/internal/registry"
	"toolrail/internal/secret"
	"toolrail/internal/text"
	"toolrail/internal/wire"
	"toolrail/tool"
)

// Config is one entry of the openapi section.
type Config struct {
	// Document is the path of a JSON or YAML file. It is never a URL: whoever
	// could change that page could send the headers elsewhere.
	Document string `yaml:"document"`
	// URL is the API's base, in place of the document's first server.
	URL string `yaml:"url"`
	// Headers and Query go with every request, and may hold ${...} references.
	Headers map[string]string `yaml:"headers"`
	Query   map[string]string `yaml:"query"`
	// Prefix and Deferred are as for an attached server.
	Prefix   *string `yaml:"prefix"`
	Deferred *bool   `yaml:"deferred"`
	// Timeout is how long a call may take. Default 30s.
	Timeout conf.Duration `yaml:"timeout"`
}

// An API is one document, as a source of one organization's tools.
type API struct {
	Config
	Name   string
	Expand secret.Expander
	Log    *slog.Logger

	document wire.Object
	base     *url.URL
}

// Attach has the registry read the document when its tools are first needed,
// since a large one takes longer than Toolrail's whole start.
func (a *API) Attach(r *registry.Registry) error {
	a.Document = conf.Locate(a.Expand.Dir, a.Document)
	if info, err := os.Stat(a.Document); err != nil || info.IsDir() {
		return conf.Errorf("openapi."+a.Name+".document", "must be the path of a file; download the document if it is on the web")
	}
	load := sync.OnceValue(func() error {
		source, err := a.source()
		if err == nil {
			err = r.Set(source)
		}
		if err != nil {
			a.Log.Warn("an OpenAPI document could not be used", "api", a.Name, "error", err)
			return tool.Errorf(tool.CodeUnavailable, "the API %s is unavailable: %s: %w", a.Name, a.Document, err)
		}
		return nil
	})
	starts := []string{a.Name + "__", a.Name + ".", a.prefix(), registry.PortablePrefix(a.Name + "__")}
	r.AddLoader(func(_ context.Context, org, name string) error {
		if org != a.Expand.Org || name != "" && !slices.ContainsFunc(starts, func(s string) bool { return strings.HasPrefix(name, s) }) {
			return nil
		}
		return load()
	})
	return nil
}

func (a *API) prefix() string { return *cmp.Or(a.Prefix, new(a.Name+"__")) }

var kinds = map[string]tool.Kind{
	"get": tool.Read, "head": tool.Read, "options": tool.Read,
	"post": tool.Write, "put": tool.Write, "patch": tool.Write, "delete": tool.Destructive,
}

func (a *API) source() (registry.Source, error) {
	source := registry.Source{Name: a.Name, Tier: registry.Attached, Org: a.Expand.Org, Optional: a.Deferred == nil}
	if err := a.read(); err != nil {
		return source, err
	}
	refs, taken := newResolver(a.document), map[string]bool{}
	for _, path := range a.document.Object("paths") {
		item := refs.object(path.Value)
		for _, method := range item {
			if kinds[method.Name] == "" || !strings.HasPrefix(path.Name, "/") {
				continue
			}
			entry, err := a.entry(refs, path.Name, method.Name, item, taken)
			if err != nil {
				a.Log.Warn("an operation is left out", "api", a.Name, "operation", method.Name+" "+path.Name, "why", err)
				continue
			}
			source.Entries = append(source.Entries, entry)
		}
	}
	if source.Entries == nil {
		return source, errors.New("it has no operation that can be called")
	}
	return source, nil
}

func (a *API) read() error {
	content, err := os.ReadFile(a.Document)
	if content = text.Decode(content); err == nil && wire.Raw(content).Kind() != '{' {
		content, err = yaml.YAMLToJSON([]byte(strings.ReplaceAll(string(content), "\r\n", "\n")))
	}
	if err != nil {
		return err
	}
	if a.document, err = wire.Split(content); err != nil {
		return errors.New(wire.Explain(err))
	}
	if version := strings.Trim(string(a.document.Get("openapi")), `"`); !strings.HasPrefix(version, "3") {
		return errors.New(`it is not OpenAPI 3: its "openapi" field is missing or older; convert it first`)
	}
	address := a.URL
	if servers := wire.Items(a.document.Get("servers")); address == "" && len(servers) > 0 {
		server, _ := wire.Split(servers[0])
		address = server.Text("url")
		for _, v := range server.Object("variables") {
			address = strings.ReplaceAll(address, "{"+v.Name+"}", server.Object("variables").Object(v.Name).Text("default"))
		}
	}
	if a.base, err = url.Parse(address); err != nil || a.base.Host == "" || a.base.Scheme != "http" && a.base.Scheme != "https" {
		return fmt.Errorf("its server %q is not a whole URL; set openapi.%s.url", address, a.Name)
	}
	return nil
}
