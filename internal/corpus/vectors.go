package corpus

import (
	"context"
	"database/sql"
	"encoding/binary"
	"math"
	"strings"

	"toolrail/internal/embedding"
	"toolrail/internal/store"
)

const (
	embedBatch = 256
	// unrelated is the cosine below which two texts are taken to share nothing.
	unrelated = 0.25
)

// Embed gives vectors to a batch of the newest entries that lack one, and
// reports whether more may be waiting. It does nothing without an endpoint.
func (c *Corpus) Embed(ctx context.Context, scopes ...Tag) (more bool, err error) {
	if c.embeddings == nil {
		return false, nil
	}
	matching, args := c.matches(match{anyOf(scopes, "")}, c.model, embedBatch)
	entries, err := load(ctx, c.db, `id IN (`+matching+`)
		AND NOT EXISTS (SELECT 1 FROM corpus_vectors v WHERE v.id = corpus.id AND model = $1) ORDER BY id DESC LIMIT $2`, args...)
	if err != nil || len(entries) == 0 {
		return false, err
	}
	texts := make([]string, len(entries))
	for i, e := range entries {
		texts[i] = strings.TrimSpace(e.Heading + "\n" + e.Body)
	}
	vectors, err := c.embeddings.Documents(ctx, texts)
	if err != nil {
		return false, err
	}
	return len(entries) == embedBatch, c.db.Tx(ctx, func(tx *sql.Tx) (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			packed, _ := binary.Append(nil, binary.LittleEndian, []float32(vectors[i])) // Floats always encode.
			_, err = tx.ExecContext(ctx, `INSERT INTO corpus_vectors SELECT id, $2, $3 FROM corpus WHERE id = $1
				ON CONFLICT (id) DO UPDATE SET model = $2, vector = $3`, entries[i].id, c.model, packed)
		}
		return err
	})
}

// nearest scores the entries that are closest in meaning: 1 for the closest, and less for each after it.
func (c *Corpus) nearest(ctx context.Context, q Query, most int) (map[int64]float64, error) {
	if c.embeddings == nil {
		return nil, nil
	}
	if _, err := c.Embed(ctx, q.Scopes...); err != nil {
		return nil, err
	}
	asked, err := c.embeddings.Query(ctx, q.Text)
	if err != nil {
		return nil, err
	}
	cosines, vector := map[int64]float64{}, embedding.Vector{}
	matching, args := c.matches(q.match(""), c.model)
	err = store.Each(ctx, c.db, func(rows *sql.Rows) error {
		var id int64
		var packed sql.RawBytes
		err := rows.Scan(&id, &packed)
		for vector = vector[:0]; len(packed) >= 4; packed = packed[4:] {
			vector = append(vector, math.Float32frombits(binary.LittleEndian.Uint32(packed)))
		}
		if cosine := asked.Similarity(vector); cosine > unrelated {
			cosines[id] = float64(cosine)
		}
		return err
	}, `SELECT id, vector FROM corpus_vectors WHERE id IN (`+matching+`) AND model = $1`, args...)
	scores := map[int64]float64{}
	for rank, id := range best(cosines, most) {
		scores[id] = 4 / float64(4+rank)
	}
	return scores, err
}
