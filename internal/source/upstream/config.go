// Package upstream attaches MCP servers, and relays calls to them.
//
// A server starts on its first call and stops when idle; until then its lists
// come from the last time that it ran. Its tools are pinned when first seen.
package upstream

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"

	"toolrail/internal/conf"
)

// Config is one entry of mcpServers, in the shape that MCP clients use.
// Commands, arguments, variables, URLs and headers may hold ${...} references.
type Config struct {
	// Type is stdio, http, streamable-http or sse. It is worked out if left empty.
	Type string `yaml:"type,omitempty" json:"type,omitempty"`
	// Command and Args start a stdio server.
	Command string   `yaml:"command,omitempty" json:"command,omitempty"`
	Args    []string `yaml:"args,omitempty" json:"args,omitempty"`
	// Env is the server's environment, beside basics such as PATH.
	Env map[string]string `yaml:"env,omitempty" json:"env,omitempty"`
	// Cwd is where it starts. Default an empty folder of its own.
	Cwd string `yaml:"cwd,omitempty" json:"cwd,omitempty"`
	// Sandbox confines it: true, or what it may reach.
	Sandbox Sandbox `yaml:"sandbox,omitempty" json:"sandbox,omitzero"`

	// URL is a remote server's address, and Headers go with each request.
	URL     string            `yaml:"url,omitempty" json:"url,omitempty"`
	Headers map[string]string `yaml:"headers,omitempty" json:"headers,omitempty"`
	// OAuth is for a server that does not let clients register themselves.
	OAuth OAuth `yaml:"oauth,omitempty" json:"oauth,omitzero"`

	// Prefix goes before each tool's name. It is NAME__ unless set.
	Prefix *string `yaml:"prefix,omitempty" json:"prefix,omitzero"`
	// Deferred keeps the tools out of a model's list, or in it. Unset, they are
	// listed while the list stays short.
	Deferred *bool `yaml:"deferred,omitempty" json:"deferred,omitzero"`
	// Trust believes the server's hints, and takes its definitions as they change.
	Trust bool `yaml:"trust,omitempty" json:"trust,omitzero"`
	// Disabled leaves the server out.
	Disabled bool `yaml:"disabled,omitempty" json:"disabled,omitzero"`
	// Timeout is how long a call may go without an answer or progress. Default 30s.
	Timeout conf.Duration `yaml:"timeout,omitempty" json:"timeout,omitzero"`
	// Idle is how long the server runs on after its last call. Default 30m.
	Idle conf.Duration `yaml:"idle,omitempty" json:"idle,omitzero"`
}

// Sandbox confines a stdio server. It is written as true, or as what the server may reach.
type Sandbox struct {
	On bool `yaml:"-" json:"on"`
	// Network lists the hosts that it may reach.
	Network []string `yaml:"network"`
	// Read and Write list the files and folders that it may use.
	Read  []string `yaml:"read"`
	Write []string `yaml:"write"`
}

// UnmarshalYAML implements [yaml.InterfaceUnmarshaler].
func (s *Sandbox) UnmarshalYAML(decode func(any) error) error {
	if decode(&s.On) == nil {
		return nil
	}
	type fields Sandbox
	err := decode((*fields)(s))
	s.On = true
	return err
}

var _ yaml.InterfaceUnmarshaler = (*Sandbox)(nil)

// OAuth is for a server whose authorization server does not let clients register themselves.
type OAuth struct {
	// ClientID and ClientSecret are those of a client that you registered.
	ClientID     string `yaml:"clientId,omitempty"`
	ClientSecret string `yaml:"clientSecret,omitempty"`
	// Scopes are asked for at sign-in.
	Scopes []string `yaml:"scopes,omitempty"`
	// Port is where on 127.0.0.1 the sign-in returns to. Any free one unless set.
	Port int `yaml:"port,omitempty"`
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

// CheckName refuses a name that could not stand before a tool's.
func CheckName(path, name string) error {
	if len(name) > 64 || !validName.MatchString(name) || strings.Contains(name, "__") {
		return conf.Errorf(path, "a server's name is up to 64 letters, digits and . _ -, with no __ in it")
	}
	return nil
}

// Check returns a [conf.Error] for a fault in the entry at path.
func (c *Config) Check(path, name string) error {
	switch err := CheckName(path, name); {
	case err != nil:
		return err
	case (c.Command == "") == (c.URL == ""):
		return conf.Errorf(path, "needs either a command or a url")
	case c.Command != "" && (c.Headers != nil || c.OAuth.ClientID != ""):
		return conf.Errorf(path, "headers and oauth go with a url; give a command its credentials under env")
	case c.URL != "" && (c.Args != nil || c.Env != nil || c.Cwd != "" || c.Sandbox.On):
		return conf.Errorf(path, "args, env, cwd and sandbox go with a command; give a url its credentials under headers")
	case c.URL != "" && !strings.Contains(c.URL, "${") && parseURL(c.URL) == nil:
		return conf.Errorf(path+".url", "must start with http:// or https://")
	case c.Type == "":
		return nil
	case c.Command != "":
		return conf.OneOf(path+".type", c.Type, "stdio")
	}
	return conf.OneOf(path+".type", c.Type, "http", "streamable-http", "sse")
}

func parseURL(s string) *url.URL {
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}

// credentialsIn returns the parts of a URL, as written, that [Config.place] leaves out.
func credentialsIn(address string) []string {
	address, query, _ := strings.Cut(address, "?")
	_, rest, _ := strings.Cut(address, "//")
	authority, _, _ := strings.Cut(rest, "/")
	return []string{query, authority[:max(strings.LastIndexByte(authority, '@'), 0)]}
}

// place says where a server is, without what might be a credential.
func (c *Config) place() string {
	if u := parseURL(c.URL); u != nil {
		return u.Scheme + "://" + u.Host + u.Path
	}
	return c.Command
}
