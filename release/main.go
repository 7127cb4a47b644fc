// Command release builds what a release ships, from the top of a checkout:
//
//	go run ./release [-out DIR] [OS/ARCH...]
//
// One commit and one version of Go give the same bytes on any machine.
package main

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/wire"
)

var targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// A release is one commit on its way into packages.
type release struct {
	source, out string
	// maintainer and at are the commit's author and time.
	maintainer string
	at         time.Time
	sums       map[string][sha256.Size]byte
}

func main() {
	log.SetFlags(0)
	r := release{source: "."}
	flag.StringVar(&r.out, "out", "dist", "the `folder` to write to")
	flag.StringVar(&r.maintainer, "maintainer", "", "the .deb's maintainer, as `NAME <ADDRESS>` (default the commit's author)")
	flag.Parse()
	wanted := targets
	if flag.NArg() > 0 {
		wanted = flag.Args()
	}
	if err := r.make(wanted); err != nil {
		log.Fatal("release: ", err)
	}
}

func (r release) make(wanted []string) error {
	for _, target := range wanted {
		if !slices.Contains(targets, target) {
			return fmt.Errorf("%s is not one of %s", target, strings.Join(targets, ", "))
		}
	}
	if err := r.readCommit(); err != nil {
		return err
	}
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	r.sums = map[string][sha256.Size]byte{}
	for _, target := range wanted {
		system, arch, _ := strings.Cut(target, "/")
		if err := r.pack(system, arch); err != nil {
			return fmt.Errorf("building for %s: %w", target, err)
		}
	}
	var list bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(r.sums)) {
		fmt.Fprintf(&list, "%x  %s\n", r.sums[name], name)
	}
	return os.WriteFile(filepath.Join(r.out, "SHA256SUMS"), list.Bytes(), 0o644)
}

func (r *release) readCommit() error {
	printed, err := r.run(nil, "git", "log", "-1", "--no-show-signature", "--format=%ct %an <%ae>")
	if err != nil {
		return err
	}
	stamp, author, _ := strings.Cut(printed, " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if r.at = time.Unix(seconds, 0).UTC(); r.maintainer == "" {
		r.maintainer = author
	}
	if tags, _ := r.run(nil, "git", "tag", "--points-at", "HEAD", "v*"); tags != "" && !slices.Contains(strings.Fields(tags), "v"+wire.Version) {
		return fmt.Errorf("the commit is tagged %s, but Version in internal/wire is %s", tags, wire.Version)
	}
	return err
}

func (r release) pack(system, arch string) error {
	c, err := r.gather(system, arch)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("toolrail_%s_%s_%s", wire.Version, system, arch)
	if system == "windows" {
		return r.write(name+".zip", zipOf, c.portable(name, "toolrail.exe"))
	}
	if err := r.write(name+".tar.gz", tarOf, c.portable(name, "toolrail")); err != nil || system != "linux" {
		return err
	}
	return r.write(fmt.Sprintf("toolrail_%s_%s.deb", wire.Version, arch), r.debOf(arch), c.installed(r))
}

func (r release) write(name string, encode format, files []file) error {
	content, err := encode(files, r.at)
	if err != nil {
		return err
	}
	r.sums[name] = sha256.Sum256(content)
	log.Printf("%s  %.1f MB", name, float64(len(content))/1e6)
	return os.WriteFile(filepath.Join(r.out, name), content, 0o644)
}

func (r release) run(env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.source, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
