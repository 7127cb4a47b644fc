package workspace

import "path/filepath"

// spelled gives the part of a path that exists as the disk has it: in its own
// case, with long names for 8.3 ones. The path holds no link.
func spelled(path string) string {
	if actual, err := filepath.EvalSymlinks(path); err == nil {
		return actual
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(spelled(dir), filepath.Base(path))
	}
	return path
}
