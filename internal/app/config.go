package app

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"toolrail/internal/cluster"
	"toolrail/internal/conf"
	"toolrail/internal/egress"
	"toolrail/internal/embedding"
	"toolrail/internal/gate/approval"
	"toolrail/internal/gate/pages"
	"toolrail/internal/gate/policy"
	"toolrail/internal/source/openapi"
	"toolrail/internal/source/upstream"
)

// Config is toolrail.yaml. Paths in it are relative to the file.
type Config struct {
	Policy policy.Config `yaml:",inline"`
	// Listen is the address of serve.
	Listen string `yaml:"listen"`
	// Database is a PostgreSQL URL, as in postgres://USER:PASSWORD@HOST/NAME. Default SQLite, in the state directory.
	Database string `yaml:"database"`
	// Cluster is for several replicas of serve, and for how one stops.
	Cluster cluster.Config `yaml:"cluster"`
	// Origins lists web pages on other hosts that may call serve.
	Origins []string `yaml:"origins"`
	// Servers are the MCP servers to attach, by name.
	Servers map[string]upstream.Config `yaml:"mcpServers"`
	// APIs are those whose operations become tools, by name.
	APIs map[string]openapi.Config `yaml:"openapi"`
	// Registries lists tool_registry.json files.
	Registries []string         `yaml:"registries"`
	Network    egress.Config    `yaml:"network"`
	Approvals  approval.Config  `yaml:"approvals"`
	Embeddings embedding.Config `yaml:"embeddings"`
	Limits     Limits           `yaml:"limits"`

	GovernanceConfig `yaml:",inline"`
	SandboxConfig    `yaml:",inline"`
	WebConfig        `yaml:",inline"`
	ExtensionConfig  `yaml:",inline"`
	MessagesConfig   `yaml:",inline"`
	DocumentsConfig  `yaml:",inline"`
}

// Limits is the limits section.
type Limits struct {
	// ResultBytes is the size past which a result is paged; 0 pages none.
	ResultBytes int `yaml:"resultBytes"`
	// ListedTools is the length of list past which attached tools are deferred; 0 defers none.
	ListedTools int `yaml:"listedTools"`
}

func defaults() Config {
	return Config{Listen: "127.0.0.1:8013", Limits: Limits{ResultBytes: 32 << 10, ListedTools: 40}}
}

func (c *Config) check() error {
	if n := c.Limits.ResultBytes; n != 0 && n < pages.MinLimit {
		return conf.Errorf("limits.resultBytes", "must be at least %d, or 0 to page nothing", pages.MinLimit)
	}
	if c.Limits.ListedTools < 0 {
		return conf.Errorf("limits.listedTools", "must be positive, or 0 to defer nothing")
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return conf.Errorf("listen", "%q is not HOST:PORT, as in 127.0.0.1:8013", c.Listen)
	}
	for i, origin := range c.Origins {
		u, err := url.Parse(strings.ToLower(origin))
		if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || len(u.Path) > 1 {
			return conf.Errorf(fmt.Sprintf("origins[%d]", i), "%q is not one site's origin, as in https://app.example.com", origin)
		}
		c.Origins[i] = u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	return c.Audit.Check()
}

// ConfigPath returns the configuration file to use, and whether somebody chose
// it. It is never looked for in the working directory, which an agent can write.
func ConfigPath(flag string) (path string, chosen bool, err error) {
	if path = cmp.Or(flag, os.Getenv("TOOLRAIL_CONFIG")); path != "" {
		path, err = filepath.Abs(path)
		return path, true, err
	}
	dir, err := os.UserConfigDir()
	if err != nil { // No home folder, as in a container: there is then no file to find.
		dir = string(filepath.Separator)
	}
	return filepath.Join(dir, "toolrail", "toolrail.yaml"), false, nil
}

// LoadConfig reads the file that [ConfigPath] gives. One that nobody chose need not exist.
func LoadConfig(flag string) (Config, *conf.File, error) {
	cfg := defaults()
	path, chosen, err := ConfigPath(flag)
	if err != nil {
		return cfg, nil, err
	}
	file, err := conf.Read(path, &cfg)
	if errors.Is(err, fs.ErrNotExist) && !chosen {
		err = misnamed(path)
	}
	if err == nil {
		err = file.Explain(cmp.Or(cfg.check(), policy.CheckBlanks(file.Blanks)))
	}
	return cfg, file, err
}

// misnamed refuses to run on the defaults beside a file that was meant to hold the policy.
func misnamed(path string) error {
	for _, name := range []string{"toolrail.yml", "toolrail.json", "toolrail.yaml.txt", "config.yaml", "config.yml", "config.json"} {
		meant := filepath.Join(filepath.Dir(path), name)
		if _, err := os.Stat(meant); err == nil {
			return fmt.Errorf("%s is not read under that name; rename it to %s", meant, filepath.Base(path))
		}
	}
	return nil
}

// StateDir returns the state directory: dir, else $TOOLRAIL_HOME, else the platform's.
func StateDir(dir string) (string, error) {
	if dir = cmp.Or(dir, os.Getenv("TOOLRAIL_HOME")); dir != "" {
		return filepath.Abs(dir)
	}
	home, err := os.UserHomeDir()
	switch {
	case filepath.IsAbs(os.Getenv("XDG_STATE_HOME")):
		return filepath.Join(os.Getenv("XDG_STATE_HOME"), "toolrail"), nil
	case err != nil:
		return "", fmt.Errorf("finding the state directory: %w; set TOOLRAIL_HOME", err)
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "toolrail", "state"), nil
	case runtime.GOOS == "windows":
		return filepath.Join(cmp.Or(os.Getenv("LocalAppData"), home), "toolrail"), nil
	}
	return filepath.Join(home, ".local", "state", "toolrail"), nil
}
