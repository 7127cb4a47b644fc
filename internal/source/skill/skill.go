// Package skill reads folders in the Agent Skills format, and hands them to agents.
package skill

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"toolrail/internal/text"
)

// File is what makes a folder a skill.
const File = "SKILL.md"

const (
	maxFile = 1 << 20
	// The YAML library's work grows with the square of the size, and doubles with each alias.
	maxFront   = 16 << 10
	maxAliases = 8
)

// A Skill is a prompt, with the tools that it uses. It never changes.
type Skill struct {
	Name, Description string
	// Tools are activated when it is loaded. That grants nothing.
	Tools []string
	// ForModels and ForPeople say whether a search finds it, and whether it is an MCP prompt.
	ForModels, ForPeople bool

	dir   string // Empty for a bundled one.
	body  string
	needs []needs
}

type frontMatter struct {
	Name        string         `yaml:"name"`
	Description string         `yaml:"description"`
	Tools       any            `yaml:"allowed-tools"`
	ForPeople   *bool          `yaml:"user-invocable"`
	NoModels    bool           `yaml:"disable-model-invocation"`
	Metadata    map[string]any `yaml:"metadata"`
}

// needs is one product's section of a skill's metadata.
type needs struct {
	OS       []string `yaml:"os"`
	Requires struct {
		Bins    []string `yaml:"bins"`
		AnyBins []string `yaml:"anyBins"`
		Env     []string `yaml:"env"`
		Config  []string `yaml:"config"`
	} `yaml:"requires"`
}

var (
	validName = regexp.MustCompile(`^[\p{Ll}\p{Lo}\d]+(-[\p{Ll}\p{Lo}\d]+)*$`)
	fenced    = regexp.MustCompile(`(?s)\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\z)`)
	toolName  = regexp.MustCompile(`([\w.-]+)(?:\([^)]*\))?`) // As in Read, or Bash(git add:*).
)

// Parse reads a SKILL.md.
func Parse(content []byte) (*Skill, error) {
	whole := strings.ReplaceAll(string(text.Decode(content)), "\r\n", "\n")
	parts := fenced.FindStringSubmatch(whole)
	if parts == nil {
		return nil, errors.New("it must start with a name and a description, between two lines of ---")
	}
	if len(parts[1]) > maxFront || aliases(parts[1]) > maxAliases {
		return nil, fmt.Errorf("its front matter has more than %d KiB or %d aliases", maxFront>>10, maxAliases)
	}
	var front frontMatter
	if err := yaml.Unmarshal([]byte("\n"+parts[1]), &front); err != nil {
		return nil, fmt.Errorf("its front matter is not valid YAML (a value that holds a colon needs quotes): %s", yaml.FormatError(err, false, false))
	}
	switch {
	case len(front.Name) > 64 || !validName.MatchString(front.Name):
		return nil, fmt.Errorf("its name %.80q must be up to 64 lower-case letters, digits and single hyphens", front.Name)
	case strings.TrimSpace(front.Description) == "":
		return nil, errors.New("it has no description")
	}
	s := &Skill{
		Name: front.Name, Description: strings.TrimSpace(front.Description), body: strings.TrimSpace(whole[len(parts[0]):]),
		ForModels: !front.NoModels, ForPeople: front.ForPeople == nil || *front.ForPeople,
	}
	if front.Tools != nil {
		for _, found := range toolName.FindAllStringSubmatch(fmt.Sprint(front.Tools), -1) {
			s.Tools = append(s.Tools, found[1])
		}
	}
	return s, s.readNeeds(front.Metadata)
}

func aliases(source string) int {
	return len(slices.DeleteFunc(lexer.Tokenize(source), func(t *token.Token) bool { return t.Type != token.AliasType }))
}

func (s *Skill) readNeeds(metadata map[string]any) error {
	for _, product := range []string{"toolrail", "argent", "openclaw"} {
		section, ok := metadata[product].(map[string]any)
		if !ok {
			continue
		}
		var n needs
		written, err := yaml.Marshal(section)
		if err != nil || yaml.Unmarshal(written, &n) != nil {
			return fmt.Errorf("in metadata.%s, os and each entry of requires must be a list of names", product)
		}
		s.needs = append(s.needs, n)
	}
	return nil
}

// unmet names what the skill requires and this machine lacks. isSet looks up a setting.
func (s *Skill) unmet(isSet func(path string) bool) (unmet []string) {
	installed := func(program string) bool { _, err := exec.LookPath(program); return err == nil }
	lacking := func(what string, names []string, has func(string) bool) {
		for _, name := range names {
			if !has(name) {
				unmet = append(unmet, what+" "+name)
			}
		}
	}
	for _, n := range s.needs {
		if len(n.OS) > 0 && !slices.Contains(n.OS, runtime.GOOS) && (runtime.GOOS != "windows" || !slices.Contains(n.OS, "win32")) {
			unmet = append(unmet, "the system "+strings.Join(n.OS, " or "))
		}
		if choices := n.Requires.AnyBins; len(choices) > 0 && !slices.ContainsFunc(choices, installed) {
			unmet = append(unmet, "the program "+strings.Join(choices, " or "))
		}
		lacking("the program", n.Requires.Bins, installed)
		lacking("the variable", n.Requires.Env, func(name string) bool { return os.Getenv(name) != "" || isSet("sandbox.env."+name) })
		lacking("the setting", n.Requires.Config, isSet)
	}
	return unmet
}
