package sandbox

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"toolrail/internal/conf"
	"toolrail/internal/sandbox/guest"
	"toolrail/internal/sandbox/kube"
)

// Config is the sandbox section, and an attached server's.
type Config struct {
	// Network lists the hosts that commands reach unasked: HOST, HOST:PORT, or the preset "packages".
	Network []string `yaml:"network"`
	// Read and Write list further files and folders that commands can use.
	Read  []string `yaml:"read"`
	Write []string `yaml:"write"`
	// Env is added to the commands' environment.
	Env map[string]string `yaml:"env"`
	// Memory caps all of one sandbox's commands together. Default 4GB.
	Memory Size `yaml:"memory"`
	// Processes caps the number of theirs. Default 512.
	Processes int `yaml:"processes"`
	// Level insists on one way to confine commands, in place of the best that works.
	Level guest.Level `yaml:"level"`
	// Engine is the docker or podman command, with its options.
	Engine []string `yaml:"engine"`
	// Guest is a toolrail-guest built for Linux, for engines and virtual machines.
	Guest string `yaml:"guest"`
	// Kube sets up the backend that runs sandboxes as Pods.
	Kube kube.Config `yaml:"kube"`
	// Scripts says where code_execution runs, and server tools that do not say.
	Scripts Place `yaml:"scripts"`
}

const (
	defaultMemory    = 4 << 30
	defaultProcesses = 512
)

// Check finds the faults in the section that is at path in the file.
func (c Config) Check(path string) error {
	if err := cmp.Or(CheckHosts(path+".network", c.Network), c.Kube.Check(path+".kube")); err != nil {
		return err
	}
	if err := c.Scripts.Check(); err != nil {
		return conf.Errorf(path+".scripts", "%v", err)
	}
	switch {
	case c.Processes < 0:
		return conf.Errorf(path+".processes", "must be positive")
	case c.Memory != 0 && c.Memory < 32<<20:
		return conf.Errorf(path+".memory", "must be at least 32MB; write it with a unit")
	}
	return conf.OneOf(path+".level", cmp.Or(c.Level, guest.Namespaces), guest.Namespaces, guest.Bubblewrap, guest.Landlock, guest.Seatbelt)
}

// Located returns the section with its paths absolute, given the folder of its file.
func (c Config) Located(dir string) Config {
	if c.Guest != "" {
		c.Guest = conf.Locate(dir, c.Guest)
	}
	if c.Kube.Kubeconfig != "" {
		c.Kube.Kubeconfig = conf.Locate(dir, c.Kube.Kubeconfig)
	}
	c.Read, c.Write = slices.Clone(c.Read), slices.Clone(c.Write)
	for _, paths := range [][]string{c.Read, c.Write} {
		for i := range paths {
			paths[i] = conf.Locate(dir, paths[i])
		}
	}
	return c
}

// CheckHosts refuses what is not a host pattern.
func CheckHosts(path string, hosts []string) error {
	for _, host := range hosts {
		if host == "" || strings.ContainsAny(host, "/ ") {
			return conf.Errorf(path, "%q is not a host; write HOST, HOST:PORT or packages", host)
		}
	}
	return nil
}

// packages is the preset: where the common package managers download from by default.
var packages = []string{
	"registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io",
	"pypi.org", "files.pythonhosted.org", "conda.anaconda.org", "repo.anaconda.com",
	"proxy.golang.org", "sum.golang.org",
	"index.crates.io", "static.crates.io",
	"rubygems.org", "index.rubygems.org",
	"repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org",
	"api.nuget.org", "repo.packagist.org", "repo.hex.pm", "builds.hex.pm", "pub.dev",
}

// Hosts returns the hosts with the preset spelled out.
func Hosts(written []string) []string {
	hosts := slices.DeleteFunc(slices.Clone(written), func(host string) bool { return host == "packages" })
	if len(hosts) < len(written) {
		for _, host := range packages {
			hosts = append(hosts, host+":443")
		}
	}
	return hosts
}

// A Size is a number of bytes, written as in 512MB or 4GB. Its units are powers of 1024.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(written []byte) error {
	text := strings.ToUpper(string(written))
	digits := strings.TrimRight(text, "KMGIB ")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[strings.Trim(text[len(digits):], "IB ")]
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil || !known || n < 0 || n > 1<<40 {
		return errors.New(strconv.Quote(string(written)) + " is not a size; write it as in 512MB or 4GB")
	}
	*s = Size(n * float64(int64(1)<<shift))
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Size) String() string {
	if s%(1<<30) == 0 {
		return strconv.FormatInt(int64(s>>30), 10) + "GB"
	}
	return strconv.FormatInt(int64(s>>20), 10) + "MB"
}
