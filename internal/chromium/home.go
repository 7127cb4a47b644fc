package chromium

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"toolrail/internal/text"

	"github.com/gofrs/flock"

	"toolrail/tool"
)

// maxProfiles bounds one owner's persistent profiles.
const maxProfiles = 32

// A home is a browser's folders, each locked against other processes.
type home struct {
	// scratch holds uploads and downloads, and the profile unless that is persistent.
	scratch, profile string
	persistent       bool
	locks            []*flock.Flock
}

func newHome(dir, owner, profile string) (h *home, err error) {
	h = &home{persistent: profile != ""}
	running := filepath.Join(dir, "running")
	if err := os.MkdirAll(running, 0o700); err != nil {
		return nil, err
	}
	go sweep(running)
	if h.scratch, err = os.MkdirTemp(running, ""); err != nil {
		return nil, err
	}
	h.profile = filepath.Join(h.scratch, "profile")
	if err = h.lock(h.scratch); err == nil && h.persistent {
		err = h.useProfile(filepath.Join(dir, "profiles", digest(owner)), digest(profile))
	}
	if err != nil {
		h.release()
	}
	return h, err
}

// digest makes a folder's name of any text, so that no profile's name is a path.
func digest(name string) string {
	return text.Sum(name)[:24]
}

func (h *home) useProfile(owned, name string) error {
	h.profile = filepath.Join(owned, name)
	others, _ := os.ReadDir(owned)
	if _, err := os.Stat(h.profile); err != nil && len(others) >= maxProfiles {
		return tool.Errorf(tool.CodeTooLarge, "an agent may keep at most %d profiles", maxProfiles).WithHint("Use one that you already have.")
	}
	if err := os.MkdirAll(h.profile, 0o700); err != nil {
		return err
	}
	return h.lock(h.profile)
}

func lockOf(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "toolrail.lock")) }

func (h *home) lock(dir string) error {
	lock := lockOf(dir)
	if got, err := lock.TryLock(); err != nil {
		return err
	} else if !got {
		return tool.Errorf(tool.CodeConflict, "the profile is open in another session").WithHint("Use that session, or close it first.")
	}
	h.locks = append(h.locks, lock)
	return nil
}

func (h *home) release() {
	for try := 0; os.RemoveAll(h.scratch) != nil && try < 20; try++ { // A dying process may still write there.
		time.Sleep(25 * time.Millisecond)
	}
	for _, lock := range h.locks {
		_ = lock.Unlock()
	}
}

// sweep removes the folders that a Toolrail which was killed left behind.
func sweep(running string) {
	entries, _ := os.ReadDir(running)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(running, entry.Name())
		lock := lockOf(dir)
		if got, _ := lock.TryLock(); got {
			_ = errors.Join(os.RemoveAll(dir), lock.Unlock())
		}
	}
}
