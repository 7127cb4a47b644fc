package corpus

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"toolrail/internal/store"
)

const (
	maxTerms = 48
	// common is how many entries of one term are looked at, newest first. An
	// older one is still found by a rarer term, or by having all the common ones.
	common = 500
	// shortlist is the fewest entries that are read and ranked in full.
	shortlist = 40
)

// searchers remember stems, which are half the cost of ranking a shortlist.
var searchers = sync.Pool{New: func() any { return new(Indexer) }}

// A Query asks for entries.
type Query struct {
	Text string
	// An entry needs one of Scopes, and one tag of each of Filters.
	Scopes  []Tag
	Filters [][]Tag
	Limit   int
	// Weight, if set, scales an entry's relevance.
	Weight func(Entry) float64
}

// A Hit is an entry that was found.
type Hit struct {
	Entry
	Score float64
}

// match matches the entries that pass the filters and have all of some terms. Every entry has "".
func (q Query) match(terms ...string) (all match) {
	for _, term := range terms {
		all = append(all, anyOf(q.Scopes, term))
	}
	for _, tags := range q.Filters {
		if len(tags) > 0 {
			all = append(all, anyOf(q.Scopes, tags...))
		}
	}
	return all
}

func (x *Indexer) distinct(text string) (terms []string) {
	x.terms(text, func(term string) {
		if len(terms) < maxTerms && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	})
	return terms
}

// Search returns the best entries first. If the embeddings endpoint fails they
// are found by their words alone, and warning says so.
func (c *Corpus) Search(ctx context.Context, q Query) (hits []Hit, warning string, err error) {
	if len(q.Scopes) == 0 {
		return nil, "", nil
	}
	x := searchers.Get().(*Indexer)
	defer searchers.Put(x)
	most := max(shortlist, 2*q.Limit)
	rarity, matched, err := c.candidates(ctx, q, x.distinct(q.Text))
	if err != nil {
		return nil, "", err
	}
	near, failure := c.nearest(ctx, q, most)
	if failure != nil {
		warning = "Searched by words alone: " + failure.Error()
	}
	entries, err := load(ctx, c.db, c.among("id", "BIGINT"), store.JSON{V: append(best(matched, most), best(near, most)...)})
	for i, score := range x.relevance(entries, rarity) {
		hit := Hit{entries[i], score + near[entries[i].id]}
		if q.Weight != nil {
			hit.Score *= q.Weight(hit.Entry)
		}
		hit.Score = math.Round(hit.Score*1e4) / 1e4
		hits = append(hits, hit)
	}
	slices.SortFunc(hits, func(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.id, a.id)) })
	return hits[:min(len(hits), q.Limit)], warning, err
}

// candidates returns how rare each term is, and the sum of that for each entry that has any.
func (c *Corpus) candidates(ctx context.Context, q Query, terms []string) (rarity map[string]float64, matched map[int64]float64, err error) {
	rarity, matched = map[string]float64{}, map[int64]float64{}
	var total float64
	err = c.db.QueryRowContext(ctx, `SELECT COALESCE(SUM(entries), 0) FROM corpus_sizes WHERE `+c.among("scope", "TEXT"), store.JSON{V: q.Scopes}).Scan(&total)
	if err != nil {
		return nil, nil, err
	}
	var present, frequent []string
	for _, term := range terms {
		ids, err := c.newest(ctx, q.match(term), common)
		if err != nil {
			return nil, nil, err
		}
		count := float64(len(ids))
		if len(ids) == common { // Judge by how closely they lie.
			count, frequent = max(count, total*count/float64(ids[0]-ids[common-1]+1)), append(frequent, term)
		}
		if len(ids) > 0 {
			present, rarity[term] = append(present, term), math.Log(1+(max(total-count, 0)+0.5)/(count+0.5))
		}
		for _, id := range ids {
			matched[id] += rarity[term]
		}
	}
	if len(frequent) == 0 || len(present) == 1 {
		return rarity, matched, nil
	}
	// Entries with every term; failing that, with all but the commonest; failing that, with all the common ones.
	slices.SortStableFunc(present, func(a, b string) int { return cmp.Compare(rarity[b], rarity[a]) })
	for _, together := range [][]string{present, present[:len(present)-1], frequent} {
		if len(together) < 2 {
			continue
		}
		ids, err := c.newest(ctx, q.match(together...), shortlist)
		sum := 0.0
		for _, term := range together {
			sum += rarity[term]
		}
		for _, id := range ids {
			matched[id] = max(matched[id], sum)
		}
		if err != nil || len(ids) > 0 {
			return rarity, matched, err
		}
	}
	return rarity, matched, nil
}

// best returns the ids of the n highest scores, the newer first among equals.
func best(scores map[int64]float64, n int) (ids []int64) {
	type scored struct {
		id    int64
		score float64
	}
	top := make([]scored, 0, n+1)
	for id, score := range scores {
		s := scored{id, score}
		if at, _ := slices.BinarySearchFunc(top, s, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) }); at < n {
			top = slices.Insert(top[:min(len(top), n-1)], at, s)
		}
	}
	for _, s := range top {
		ids = append(ids, s.id)
	}
	return ids
}

// relevance is each entry's BM25 score, as a share of the best.
func (x *Indexer) relevance(entries []Entry, rarity map[string]float64) []float64 {
	const saturation, lengthShare = 1.2, 0.5
	scores, mean, top := make([]float64, len(entries)), 0.0, math.SmallestNonzeroFloat64
	for _, e := range entries {
		mean += float64(len(e.Body)+1) / float64(len(entries))
	}
	counts := map[string]float64{}
	for i, e := range entries {
		clear(counts)
		x.terms(e.Heading+"\n"+e.Body, func(term string) {
			if rarity[term] > 0 {
				counts[term]++
			}
		})
		for term, count := range counts {
			scores[i] += rarity[term] * count / (count + saturation*(1-lengthShare+lengthShare*float64(len(e.Body))/mean))
		}
		top = max(top, scores[i])
	}
	for i := range scores {
		scores[i] /= top
	}
	return scores
}
