package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"toolrail/internal/cli"
)

// contents is what every package of one target holds, wherever it puts them.
type contents struct {
	// guest is built for Linux on every system, since it runs in containers and machines.
	program, guest              []byte
	licence, notices            []byte
	bash, zsh, fish, powershell bytes.Buffer
}

func (r release) gather(system, arch string) (*contents, error) {
	c := new(contents)
	var errs [4]error
	c.program, errs[0] = r.build(system, arch, "./cmd/toolrail")
	c.guest, errs[1] = r.build("linux", arch, "./cmd/toolrail-guest")
	c.licence, errs[2] = os.ReadFile(filepath.Join(r.source, "LICENSE"))
	c.notices, errs[3] = r.notices(system, arch)
	root := cli.Root()
	return c, errors.Join(errors.Join(errs[:]...), root.GenBashCompletionV2(&c.bash, true), root.GenZshCompletion(&c.zsh),
		root.GenFishCompletion(&c.fish, true), root.GenPowerShellCompletionWithDesc(&c.powershell))
}

// portable lays the contents out in one folder, from which they run.
func (c *contents) portable(dir, program string) []file {
	return []file{
		{dir + "/" + program, 0o755, c.program},
		{dir + "/toolrail-guest", 0o755, c.guest},
		{dir + "/LICENSE", 0o644, c.licence},
		{dir + "/THIRD-PARTY.txt", 0o644, c.notices},
		{dir + "/completions/toolrail.bash", 0o644, c.bash.Bytes()},
		{dir + "/completions/_toolrail", 0o644, c.zsh.Bytes()},
		{dir + "/completions/toolrail.fish", 0o644, c.fish.Bytes()},
		{dir + "/completions/toolrail.ps1", 0o644, c.powershell.Bytes()},
	}
}

// goEnv sets what would otherwise let the builder's own settings into the binary.
func goEnv(system, arch string) []string {
	return []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0", "GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=", "GOAMD64=v1", "GOARM64=v8.0"}
}

func (r release) build(system, arch, pkg string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "toolrail-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "binary")
	if _, err := r.run(goEnv(system, arch), "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, pkg); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

var legal = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)([-._].*)?$`)

// notices gathers the licences of all that is linked in, which most of them ask of a binary.
func (r release) notices(system, arch string) ([]byte, error) {
	// A package's own folder may hold a licence beside its module's.
	const format = `{{if and .Module (not .Standard) (not .Module.Main)}}{{.Module.Path}} {{.Module.Version}}{{"\t"}}{{.Module.Dir}}{{"\t"}}{{.Dir}}{{end}}`
	listed, err := r.run(goEnv(system, arch), "go", "list", "-deps", "-f", format, "./cmd/toolrail")
	goroot, other := r.run(nil, "go", "env", "GOROOT")
	if err := errors.Join(err, other); err != nil {
		return nil, err
	}
	listed += "\nGo\t" + goroot
	var out bytes.Buffer
	read, licensed := map[string]bool{}, map[string]bool{}
	for _, line := range slices.Sorted(strings.FieldsFuncSeq(listed, func(r rune) bool { return r == '\n' })) {
		module, dirs, _ := strings.Cut(line, "\t")
		for dir := range strings.SplitSeq(dirs, "\t") {
			entries, _ := os.ReadDir(dir) // Then no licence is found, which is an error below.
			for _, e := range entries {
				if read[dir] || e.IsDir() || !legal.MatchString(e.Name()) || strings.HasSuffix(e.Name(), ".go") {
					continue
				}
				text, err := os.ReadFile(filepath.Join(dir, e.Name()))
				if err != nil {
					return nil, err
				}
				fmt.Fprintf(&out, "======== %s: %s\n\n%s\n\n", module, e.Name(), bytes.TrimSpace(text))
				licensed[module] = true
			}
			read[dir] = true
		}
		if !licensed[module] {
			return nil, fmt.Errorf("%s has no licence file", module)
		}
	}
	return out.Bytes(), nil
}
