package egress

import (
	"net"
	"strings"
	"testing"
)

// An address is judged under one name however it is spelled, and a rule that gives that name holds. Nothing is dialled.
func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"Example.TEST.:0443/a", "http://u:p@[::ffff:192.0.2.1]/", "bücher.test", "localhost:3000", "[fe80::1%25x]", ":1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		u, err := ParseURL(written)
		if err != nil || strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' }) && strings.Contains(u.Host, "%") { // net/url cannot write such a zone.
			return
		}
		judged := HostOf(u)
		if again, err := ParseURL(u.String()); err != nil || HostOf(again) != judged {
			t.Fatalf("%q is judged as %q, and is written %q: %v", written, judged, u, err)
		}
		if _, _, err := net.SplitHostPort(judged); err == nil && !strings.Contains(judged, "*") && (!MatchHost(judged, judged) || !MatchHost("*", judged)) {
			t.Fatalf("%q is judged as %q, which no rule matches", written, judged)
		}
	})
}
