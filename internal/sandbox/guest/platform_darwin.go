package guest

import (
	"maps"
	"os"
	"slices"
	"sync"
)

// On macOS each command is started under a profile that has the masks so far.
type platform struct {
	mu    sync.Mutex
	masks []Mask
}

func (*guest) confine(map[string]int) (int, error) { return 0, nil }

func (g *guest) mask(masks []Mask) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.masks = append(g.masks, masks...)
	return nil
}

func (g *guest) wrap(path string, args []string) (string, []string) {
	if g.setup.Level == None {
		return path, args
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	const launcher = "/usr/bin/sandbox-exec"
	return launcher, append([]string{launcher, "-p", SeatbeltProfile(g.setup.Mounts, g.masks, slices.Collect(maps.Values(g.ports))), path}, args[1:]...)
}

func hostStream() (in, out *os.File) { return standardStreams() }
func imageEnv() []string             { return nil }
func resume(*Resume) error           { return nil }
func (*guest) buildWorld() error     { return nil }
func (*guest) watch()                {}
func (*guest) limit(int)             {}
func descendants() []process         { return nil }
