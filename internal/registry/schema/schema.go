// Package schema parses arguments and validates them against JSON Schema.
package schema

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolrail/tool"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"toolrail/internal/text"
)

// A Schema validates values. It is safe for concurrent use.
type Schema struct {
	root   *jsonschema.Schema
	strict bool
}

// formats are those that the library would enforce under drafts before 2019.
// Tools read them loosely (a date-time often has no zone), so in every draft
// they are only notes, as 2020-12 has it.
var formats = []string{
	"date-time", "date", "time", "duration", "period", "email", "hostname", "ipv4", "ipv6", "uuid", "semver",
	"uri", "uri-reference", "uri-template", "iri", "iri-reference", "json-pointer", "relative-json-pointer",
}

const location = "toolrail:///schema.json"

// Compile reads a schema, as draft 2020-12 unless it says otherwise. It loads
// nothing that the schema refers to. With strict, an object takes only the
// keys that are declared for it.
func Compile(raw []byte, strict bool) (*Schema, error) {
	doc, err := Parse(raw)
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.DefaultDraft(jsonschema.Draft2020)
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.UseRegexpEngine(compilePattern)
	for _, name := range formats {
		c.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	if err := c.AddResource(location, doc); err != nil {
		return nil, err
	}
	root, err := c.Compile(location)
	if bad, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, fmt.Errorf("not a valid JSON Schema: %s", strings.Join(problems(bad.Err), "; "))
	}
	if remote, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, fmt.Errorf("the schema refers to %s, and remote references are never loaded", remote.URL)
	}
	if err != nil {
		return nil, err
	}
	return &Schema{root, strict}, nil
}

// Problems returns what is wrong with a parsed value, or nil.
func (s *Schema) Problems(value any) []string {
	return problems(s.root.Validate(value))
}

// Check validates a call's arguments, and returns those to forward. They differ
// in one case: null for an optional key that does not take it is read as leaving
// the key out, which a model under OpenAI's strict mode cannot do.
func (s *Schema) Check(args Args) (Args, error) {
	found := s.Problems(args.Value)
	if found != nil && dropIdleNulls(args.Value, []node{s.root}) {
		args.Raw, found = args.Canonical(), s.Problems(args.Value)
	}
	if found == nil {
		found = s.keyProblems(nil, args.Value, []*jsonschema.Schema{s.root})
	}
	if found == nil {
		return args, nil
	}
	err := tool.Invalidf("%s", strings.Join(found, "; "))
	if len(s.root.Properties) == 0 {
		return args, err
	}
	names := slices.Sorted(maps.Keys(s.root.Properties))
	for i, name := range names {
		if slices.Contains(s.root.Required, name) {
			names[i] += " (required)"
		}
	}
	return args, err.WithHint("The arguments are: %s.", text.Short(strings.Join(names, ", "), 600))
}

// Declares reports whether the schema names an argument.
func (s *Schema) Declares(name string) bool { return s.root.Properties[name] != nil }

// compilePattern prefers Go's engine, which runs in linear time, and turns to
// the backtracking one only for what Go's lacks, such as look-ahead.
func compilePattern(pattern string) (jsonschema.Regexp, error) {
	if re, err := regexp.Compile(pattern); err == nil && !strings.Contains(strings.ToLower(pattern), `\s`) {
		return re, nil // But for \s, which in ECMAScript covers all of Unicode's spaces.
	}
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		re, err = regexp2.Compile(pattern, regexp2.ECMAScript)
	}
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = 250 * time.Millisecond
	return backtracking{re}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(s string) bool {
	matched, err := b.Regexp.MatchString(s)
	return matched && err == nil
}
