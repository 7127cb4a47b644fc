// Package docs holds the manual, for the os_docs tool.
package docs

import "embed"

// Manual is the pages, as Markdown.
//
//go:embed *.md reference/*.md
var Manual embed.FS
