package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll is [os.RemoveAll] that also removes read-only folders, such as Go's module cache has.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	root, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), filepath.Base(dir), func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = root.Chmod(path, 0o700) // The removal reports it.
		}
		return nil
	})
	return os.RemoveAll(dir)
}
