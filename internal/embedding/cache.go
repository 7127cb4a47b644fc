package embedding

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"time"

	"toolrail/internal/store"
	"toolrail/internal/text"
)

const table = `CREATE TABLE embeddings (digest TEXT PRIMARY KEY, vector BYTEA NOT NULL, created_at BIGINT NOT NULL);
CREATE INDEX embeddings_age ON embeddings (created_at)`

const life = 90 * 24 * time.Hour

// Documents returns the vector of each text. Vectors are kept, so that the
// endpoint is asked about a text once, by whichever process first needs it.
func (c *Client) Documents(ctx context.Context, texts []string) ([]Vector, error) {
	vectors := make([]Vector, len(texts))
	var missing []int
	for i, t := range texts {
		err := store.Each(ctx, c.db, func(rows *sql.Rows) error {
			var packed []byte
			if err := rows.Scan(&packed); err != nil {
				return err
			}
			vectors[i] = make(Vector, len(packed)/4)
			_, err := binary.Decode(packed, binary.LittleEndian, []float32(vectors[i]))
			return err
		}, `SELECT vector FROM embeddings WHERE digest = $1`, c.digest(t))
		if err != nil {
			return nil, err
		}
		if vectors[i] == nil {
			missing = append(missing, i)
		}
	}
	for batch := range slices.Chunk(missing, maxBatch) {
		asked := make([]string, len(batch))
		for j, i := range batch {
			asked[j] = texts[i]
		}
		answered, err := c.request(ctx, asked)
		if err == nil {
			err = c.keep(ctx, asked, answered)
		}
		if err != nil {
			return nil, err
		}
		for j, i := range batch {
			vectors[i] = answered[j]
		}
	}
	return vectors, nil
}

func (c *Client) digest(document string) string {
	return text.Sum(c.cfg.URL + "\x00" + c.cfg.Model + "\x00" + document)
}

func (c *Client) keep(ctx context.Context, texts []string, vectors []Vector) error {
	return c.db.Tx(ctx, func(tx *sql.Tx) error {
		now := time.Now()
		_, err := tx.ExecContext(ctx, `DELETE FROM embeddings WHERE created_at < $1`, now.Add(-life).UnixMilli())
		for i := 0; i < len(texts) && err == nil; i++ {
			packed, _ := binary.Append(nil, binary.LittleEndian, []float32(vectors[i])) // Floats always encode.
			_, err = tx.ExecContext(ctx, `INSERT INTO embeddings VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, c.digest(texts[i]), packed, now.UnixMilli())
		}
		return err
	})
}
