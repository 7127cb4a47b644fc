package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"toolrail/internal/secret"
)

// A secret is left in no text and no JSON, in none of its forms, and JSON stays JSON.
func FuzzRedact(f *testing.F) {
	f.Add("hunter2-token", "user:", "")
	f.Add(`"é<&>\`+"\n\x7f\u2028z", `\`, `"`)
	f.Add("1234567890", "1", "123456")
	f.Add("aaaaaab", "aaaaaa", "b")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		if len(value) < 6 || strings.TrimSpace(value) != value || !utf8.ValidString(value) || !utf8.ValidString(before) || !utf8.ValidString(after) ||
			strings.ContainsAny(value, "[]") || strings.Contains(secret.Mask, value) {
			return // Too short to hide, or like the mask itself.
		}
		var r secret.Redactor
		r.Add(value)
		for _, form := range []string{value, url.QueryEscape(value), base64.RawStdEncoding.EncodeToString([]byte(value))} {
			plain := before + form + after
			clean := r.Text(plain)
			if strings.Contains(clean, form) {
				t.Fatalf("%q is left in %q", form, clean)
			}
			encoded, _ := json.Marshal(map[string][]any{plain: {1.5, plain}})
			var got map[string][]any
			if err := json.Unmarshal(r.JSON(encoded), &got); err != nil || len(got[clean]) != 2 || got[clean][0] != 1.5 || got[clean][1] != clean {
				t.Fatalf("%s became %s, where the text is %q", encoded, r.JSON(encoded), clean)
			}
		}
		if basic := base64.StdEncoding.EncodeToString([]byte(before + value + after)); r.Text(basic) == basic {
			t.Fatalf("%q is left in %q", value, basic)
		}
	})
}

// Rewrite changes nothing that its mask does not, and keeps JSON valid.
func FuzzRewrite(f *testing.F) {
	f.Add([]byte(` {"a" : [-1e5, "\u0061\"", true], "a": null} `))
	f.Add([]byte(`{"cut": "sho`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if same := secret.Rewrite(value, func(s string) string { return s }); string(same) != string(value) {
			t.Fatalf("%q became %q", value, same)
		}
		masked := secret.Rewrite(value, func(s string) string { return strings.NewReplacer("a", `"`, "1", `\`).Replace(s) })
		if json.Valid(value) && !json.Valid(masked) {
			t.Fatalf("%q became %q", value, masked)
		}
	})
}
