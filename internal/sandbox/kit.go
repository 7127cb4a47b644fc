package sandbox

import (
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"toolrail/internal/sandbox/guest"
	"toolrail/internal/workspace"
	"toolrail/tool"
)

const kitDir = guest.KitDir

// A kit is what runs the guest in a world that has none of the host's programs.
type kit struct {
	// files gives the host's path of each, by its path inside.
	files map[string]string
	argv  []string
}

// kit takes a guest that was built alone if there is one, and otherwise this binary.
func (m *Manager) kit() (kit, error) {
	self, err := os.Executable()
	if err != nil {
		return kit{}, err
	}
	self = workspace.Canonical(self) // macOS gives the link by which it was started.
	const inside = kitDir + "/" + guest.Name
	alone := m.Config.Guest
	if alone == "" {
		alone = filepath.Join(filepath.Dir(self), guest.Name)
	}
	if _, err := os.Stat(alone); err == nil {
		return kit{map[string]string{inside: alone}, []string{inside}}, nil
	} else if m.Config.Guest != "" || runtime.GOOS != "linux" {
		return kit{}, tool.Errorf(tool.CodeUnavailable, "the guest for containers is missing: %w", err).
			WithHint("Keep the release's toolrail-guest beside toolrail, or build it with: GOOS=linux go build ./cmd/toolrail-guest")
	}
	k := kit{map[string]string{inside: self}, []string{inside}}
	if loader := loaderOf(self); loader != "" { // It was linked with the host's C library, which then goes along.
		k.files[kitDir+"/loader"], k.argv = loader, []string{kitDir + "/loader", "--library-path", kitDir, inside}
		mapped, _ := os.ReadFile("/proc/self/maps")
		for line := range strings.Lines(string(mapped)) {
			if _, path, ok := strings.Cut(strings.TrimSpace(line), " /"); ok && strings.Contains(filepath.Base(path), ".so") {
				k.files[kitDir+"/"+filepath.Base(path)] = "/" + path
			}
		}
	}
	return k, nil
}

func loaderOf(binary string) string {
	f, err := elf.Open(binary)
	if err != nil {
		return ""
	}
	defer f.Close()
	for _, segment := range f.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(segment.Open())
			path, _ := filepath.EvalSymlinks(strings.TrimRight(string(name), "\x00"))
			return path
		}
	}
	return ""
}
