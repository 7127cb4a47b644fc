package main

import (
	"bytes"
	"crypto/md5"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"toolrail/internal/wire"
)

const control = `Package: toolrail
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Recommends: ca-certificates, git
Suggests: bubblewrap, chromium
Section: devel
Priority: optional
Description: tools for AI agents, with every call governed
 Toolrail gives an agent tools for files, the shell, the web and more, over
 MCP, REST and the command line. Each call passes a schema, policy, human
 approval and a sandbox, and is recorded in an audit.
`

const copyright = `Copyright %d the Toolrail authors
License: Apache-2.0, as in /usr/share/common-licenses/Apache-2.0

THIRD-PARTY.txt.gz, beside this file, has the licences of the libraries that
are linked in.
`

const overrides = `# The guest runs in images that have no C library, and toolrail can stand in for it.
toolrail: statically-linked-binary
# These are inside PDFium, which runs as WebAssembly and so can use no shared library.
toolrail: embedded-library
# The manual is in the binary: toolrail --help, and the os_docs tool.
toolrail: no-manual-page
`

// debVersion has ~ for -, so that 1.0.0-rc1 sorts before 1.0.0.
func debVersion() string { return strings.ReplaceAll(wire.Version, "-", "~") }

// installed lays the contents out as Debian does. The program finds the guest beside itself, so both are off PATH.
func (c *contents) installed(r release) []file {
	changes := fmt.Sprintf("toolrail (%s) unstable; urgency=medium\n\n  * See CHANGELOG.md in the source.\n\n -- %s  %s\n", debVersion(), r.maintainer, r.at.Format(time.RFC1123Z))
	return []file{
		{"./usr/bin/toolrail", fs.ModeSymlink | 0o777, []byte("../libexec/toolrail/toolrail")},
		{"./usr/libexec/toolrail/toolrail", 0o755, c.program},
		{"./usr/libexec/toolrail/toolrail-guest", 0o755, c.guest},
		{"./usr/share/bash-completion/completions/toolrail", 0o644, c.bash.Bytes()},
		{"./usr/share/doc/toolrail/THIRD-PARTY.txt.gz", 0o644, gzipped(c.notices)},
		{"./usr/share/doc/toolrail/changelog.gz", 0o644, gzipped([]byte(changes))},
		{"./usr/share/doc/toolrail/copyright", 0o644, fmt.Appendf(nil, copyright, r.at.Year())},
		{"./usr/share/fish/vendor_completions.d/toolrail.fish", 0o644, c.fish.Bytes()},
		{"./usr/share/lintian/overrides/toolrail", 0o644, []byte(overrides)},
		{"./usr/share/zsh/vendor-completions/_toolrail", 0o644, c.zsh.Bytes()},
	}
}

// debOf is the format of deb(5): an ar archive of a version, the control files and the data.
func (r release) debOf(arch string) format {
	return func(files []file, at time.Time) ([]byte, error) {
		var sums bytes.Buffer
		kibibytes := 0
		for _, f := range withFolders(files) {
			if kibibytes += max((len(f.content)+1023)/1024, 1); f.mode.IsRegular() {
				fmt.Fprintf(&sums, "%x  %s\n", md5.Sum(f.content), strings.TrimPrefix(f.name, "./"))
			}
		}
		about, err := tarOf([]file{
			{"./control", 0o644, fmt.Appendf(nil, control, debVersion(), arch, r.maintainer, kibibytes)},
			{"./md5sums", 0o644, sums.Bytes()},
		}, at)
		data, other := tarOf(files, at)
		out := bytes.NewBufferString("!<arch>\n")
		for _, member := range []file{{"debian-binary", 0, []byte("2.0\n")}, {"control.tar.gz", 0, about}, {"data.tar.gz", 0, data}} {
			fmt.Fprintf(out, "%-16s%-12d%-6d%-6d%-8s%-10d`\n", member.name, at.Unix(), 0, 0, "100644", len(member.content))
			if out.Write(member.content); out.Len()%2 == 1 {
				out.WriteByte('\n')
			}
		}
		return out.Bytes(), errors.Join(err, other)
	}
}
