// Package files is the tools that read, search and change the workspace.
package files

import (
	"cmp"
	"context"

	"toolrail/internal/document"
	"toolrail/internal/store"
	"toolrail/tool"
)

// maxText bounds the text that one call returns when paging is off.
const maxText = 16 << 20

type belt struct {
	// page is how much text a result can hold before the gate would cut it.
	page      int
	history   *history
	documents *document.Reader
}

// Tools returns the family. resultBytes is the gate's paging limit, or 0 for none.
func Tools(ctx context.Context, db *store.DB, documents *document.Reader, resultBytes int) ([]tool.Tool, error) {
	history, err := openHistory(ctx, db)
	b := &belt{page: cmp.Or(resultBytes, maxText) - 256, history: history, documents: documents}
	return append([]tool.Tool{b.readTool(), writeTool(), editTool(), b.globTool(), b.grepTool(), b.editorTool()}, b.contracts()...), err
}

// touching plans a call that does each of kinds to one path. It refuses a path
// outside the workspace, so that nobody is asked to approve what cannot run.
func touching(env tool.Env, path string, kinds ...tool.Kind) (plan tool.Plan, err error) {
	path = cmp.Or(path, ".")
	for _, kind := range kinds {
		plan.Effects = append(plan.Effects, tool.Effect{Kind: kind, Path: path})
	}
	_, err = env.Files().Resolve(path)
	return plan, err
}
