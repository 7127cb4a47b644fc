package app

import (
	"context"
	"path/filepath"

	"toolrail/internal/belt/knowledge"
	"toolrail/internal/belt/memory"
	"toolrail/internal/corpus"
	"toolrail/internal/document"
)

// addMemory comes after addDiscovery, whose embeddings client it shares.
func (a *App) addMemory(ctx context.Context) error {
	db := a.DB.Lane("corpus")
	texts, err := corpus.Open(ctx, db, a.Catalog.Embeddings, a.Config.Embeddings.Model)
	if err != nil {
		return err
	}
	remembering, err := memory.Tools(ctx, db, texts)
	if err != nil {
		return err
	}
	knowing, err := knowledge.Tools(ctx, db, texts, a.documents())
	if err != nil {
		return err
	}
	return a.addNative("memory", append(remembering, knowing...)...)
}

func (a *App) documents() *document.Reader {
	return document.NewReader(filepath.Join(a.DB.Dir(), "cache"))
}
