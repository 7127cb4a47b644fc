// Package embedding turns texts into vectors, by any endpoint that is compatible with OpenAI's.
package embedding

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/secret"
	"toolrail/internal/store"
	"toolrail/internal/text"
	"toolrail/internal/wire"
)

// Config is the embeddings section of the configuration.
type Config struct {
	// URL is the API's base, as in https://api.openai.com/v1.
	URL string `yaml:"url"`
	// Model is the embedding model to ask for.
	Model string `yaml:"model"`
	// APIKey may hold references such as ${secret:NAME}.
	APIKey string `yaml:"apiKey"`
}

// OpenAI takes 8,192 tokens an input, and 2,048 inputs and 300,000 tokens a
// request. A token is at least a byte, so these stay within that.
const (
	maxText  = 2000
	maxBatch = 128
)

// A Client is safe for concurrent use.
type Client struct {
	cfg    Config
	expand secret.Expander
	db     *store.DB
	http   *http.Client
}

// Open returns a client, or nil if no endpoint is set.
func Open(ctx context.Context, db *store.DB, cfg Config, expand secret.Expander) (*Client, error) {
	switch {
	case cfg == Config{}:
		return nil, db.Migrate(ctx, "embedding", table) // So that every database has the same tables.
	case !strings.HasPrefix(cfg.URL, "http://") && !strings.HasPrefix(cfg.URL, "https://"):
		return nil, conf.Errorf("embeddings.url", "must be the API's base URL, as in https://api.openai.com/v1")
	case cfg.Model == "":
		return nil, conf.Errorf("embeddings.model", "is missing; name one of the endpoint's models")
	}
	cfg.URL = strings.TrimSuffix(strings.TrimSuffix(cfg.URL, "/"), "/embeddings") + "/embeddings"
	return &Client{cfg, expand, db, &http.Client{Timeout: time.Minute}}, db.Migrate(ctx, "embedding", table)
}

// A Vector has length 1.
type Vector []float32

// Similarity is the cosine of two vectors, and 0 for those of different models.
func (v Vector) Similarity(o Vector) (sum float32) {
	if len(v) == len(o) {
		for i, x := range v {
			sum += x * o[i]
		}
	}
	return sum
}

// Query returns the vector of a text that is not worth keeping.
func (c *Client) Query(ctx context.Context, query string) (Vector, error) {
	vectors, err := c.request(ctx, []string{query})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

func (c *Client) request(ctx context.Context, texts []string) ([]Vector, error) {
	input := make([]string, len(texts))
	for i := range texts {
		input[i] = text.Cut(texts[i], maxText)
	}
	key, err := c.expand.Expand(ctx, "apiKey", c.cfg.APIKey)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.cfg.URL,
		bytes.NewReader(wire.Encode(map[string]any{"model": c.cfg.Model, "input": input, "encoding_format": "float"})))
	if err != nil {
		return nil, err
	}
	if req.Header.Set("Content-Type", "application/json"); key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := wire.ReadBody(resp.Body, resp.ContentLength, wire.MaxResult)
	if err != nil || resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the embeddings endpoint answered %s: %.300s", resp.Status, body)
	}
	return vectorsOf(body, len(texts))
}

func vectorsOf(body []byte, count int) ([]Vector, error) {
	var answer struct {
		Data []struct {
			Index     int    `json:"index"`
			Embedding Vector `json:"embedding"`
		} `json:"data"`
	}
	if err := wire.Decode(body, &answer); err != nil || len(answer.Data) != count {
		return nil, fmt.Errorf("the embeddings endpoint did not answer with %d vectors", count)
	}
	vectors := make([]Vector, count)
	for _, item := range answer.Data {
		length := float32(math.Sqrt(float64(item.Embedding.Similarity(item.Embedding))))
		if item.Index < 0 || item.Index >= count || vectors[item.Index] != nil || length == 0 {
			return nil, fmt.Errorf("the embeddings endpoint gave a bad vector at index %d", item.Index)
		}
		for i := range item.Embedding {
			item.Embedding[i] /= length
		}
		vectors[item.Index] = item.Embedding
	}
	return vectors, nil
}
