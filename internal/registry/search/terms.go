package search

import (
	"strings"
	"sync"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/unicode/norm"
)

// stopWords are English words that say nothing about a subject.
var stopWords = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`a an the and or but if of to in on at by for with from as into about
		is are was were be been being am do does did have has had can could would should will shall may might must
		i me my we us our you your he him his she her it its they them their this that these those there here
		what which who whom how when where why so than then also just very please want need like some any s t d m ll re ve`) {
		set[word] = true
	}
	return set
})

// A Splitter turns text into the terms that it is found by. It remembers
// stems, and is not safe for concurrent use. The zero value is ready.
type Splitter struct{ stems map[string]string }

const maxStems = 100_000

func unspaced(r rune) bool {
	return r >= 0x0E00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}

// Terms calls each for every term of a text: words without case, accents or
// English endings; the parts of identifiers such as getUserID; and, of scripts
// that are written without spaces, each pair of characters.
func (s *Splitter) Terms(text string, each func(term string)) {
	var word []rune
	flush := func() {
		if len(word) > 0 {
			s.word(word, each)
		}
		word = word[:0]
	}
	for _, r := range norm.NFKD.String(text) {
		switch {
		case 0x300 <= r && r <= 0x36F: // An accent.
		case !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r):
			flush()
		case len(word) > 0 && !unicode.IsMark(r) && unspaced(r) != unspaced(word[0]):
			flush()
			fallthrough
		default:
			word = append(word, r)
		}
	}
	flush()
}

func (s *Splitter) word(word []rune, each func(string)) {
	if unspaced(word[0]) {
		word = []rune(norm.NFC.String(string(word)))
		for i := range max(len(word)-1, 1) {
			each(string(word[i:min(i+2, len(word))]))
		}
		return
	}
	start := 0
	for i := 1; i < len(word); i++ {
		before, here := word[i-1], word[i]
		afterAcronym := unicode.IsUpper(before) && i+2 < len(word) && unicode.IsLower(word[i+1]) && unicode.IsLower(word[i+2])
		if unicode.IsUpper(here) && (unicode.IsLower(before) || afterAcronym) || unicode.IsDigit(here) != unicode.IsDigit(before) {
			s.part(word[start:i], each)
			start = i
		}
	}
	if s.part(word[start:], each); start > 0 { // Whole too, so that GitHub finds github.
		s.part(word, each)
	}
}

func (s *Splitter) part(letters []rune, each func(string)) {
	word := strings.ToLower(string(letters))
	if stopWords()[word] {
		return
	}
	stem, known := s.stems[word]
	if !known {
		env := snowballstem.NewEnv(word)
		english.Stem(env)
		if stem = env.Current(); s.stems == nil || len(s.stems) > maxStems {
			s.stems = map[string]string{}
		}
		s.stems[word] = stem
	}
	each(stem)
}
