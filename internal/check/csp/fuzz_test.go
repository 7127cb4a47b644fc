package csp_test

import (
	"net/url"
	"testing"

	"toolrail/internal/check/csp"
)

// A mended policy allows what was needed, and says of all else what it said before.
func FuzzWith(f *testing.F) {
	f.Add("default-src 'none'; img-src *")
	f.Add(" script-src\t'self' 'nonce-a' 'strict-dynamic' ;connect-src https://*.example.com:*/a/ wss:")
	f.Add("SCRIPT-SRC-ELEM 'unsafe-inline'; default-src;;")
	at := func(address string) *url.URL { u, _ := url.Parse(address); return u }
	needs := []csp.Need{
		{URL: at("https://api.example.com/a/b")}, {URL: at("/own")}, {URL: at("wss://other.test:8443")},
		{Script: true, URL: at("https://cdn.test/t.js")}, {Script: true, URL: at("/own.js")},
	}
	f.Fuzz(func(t *testing.T, written string) {
		p := csp.Policy(written)
		for i, need := range needs {
			mended := p.With(need)
			if !need.Script && !mended.Allows(need, nil) { // No address answers 'strict-dynamic'.
				t.Fatalf("%q became %q, which does not allow %v", p, mended, need.URL)
			}
			for j, other := range needs {
				if i != j && mended.Allows(other, nil) != p.Allows(other, nil) {
					t.Fatalf("%q became %q, which differs for %v", p, mended, other.URL)
				}
			}
		}
	})
}
