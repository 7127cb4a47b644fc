//go:build !windows

package workspace

func spelled(path string) string { return path }
