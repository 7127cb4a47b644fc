package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolrail/internal/conf"
	"toolrail/internal/egress"
	"toolrail/internal/text"
	"toolrail/tool"
)

// A Rule answers for the effects that fit all of its fields that are set.
type Rule struct {
	// Tool is a name or alias, in which * stands for any text.
	Tool string `yaml:"tool"`
	// Kind is read, write, exec or destructive.
	Kind tool.Kind `yaml:"kind"`
	// FilePath is a pattern as in .gitignore; or absolute, or starting with ~/.
	FilePath string `yaml:"filePath"`
	// NetworkHost is HOST or HOST:PORT, with *.
	NetworkHost string `yaml:"networkHost"`
	// Command is a command's first words, with *.
	Command string `yaml:"command"`
	// When is a CEL condition.
	When string `yaml:"when"`
	// Action is allow, ask or deny.
	Action Action `yaml:"action"`
	// Reason is told to the agent and to the approver.
	Reason string `yaml:"reason"`
}

// String returns the rule as it could be written on one line.
func (r Rule) String() string {
	var fields []string
	for _, f := range [][2]string{
		{"tool", r.Tool}, {"kind", string(r.Kind)}, {"filePath", r.FilePath}, {"networkHost", r.NetworkHost},
		{"command", r.Command}, {"when", r.When},
	} {
		if f[0] == "kind" && f[1] != "" {
			fields = append(fields, "kind: "+f[1])
		} else if f[1] != "" {
			fields = append(fields, fmt.Sprintf("%s: %q", f[0], f[1]))
		}
	}
	return "{" + strings.Join(append(fields, "action: "+string(r.Action)), ", ") + "}"
}

type rule struct {
	Rule
	id   string
	path *pathPattern
	when *condition
}

type rules []rule

func compileRules(level string, written []Rule) (rules, error) {
	compiled := make(rules, len(written))
	for i, r := range written {
		compiled[i] = rule{Rule: r, id: fmt.Sprintf("%s.rules[%d]", level, i)}
		if err := compiled[i].compile(); err != nil {
			return nil, err
		}
	}
	return compiled, nil
}

func (r *rule) compile() (err error) {
	if err := conf.OneOf(r.id+".action", r.Action, actions...); err != nil {
		return err
	}
	if err := conf.OneOf(r.id+".kind", cmp.Or(r.Kind, tool.Read), tool.Kinds...); err != nil {
		return err
	}
	if r.targets() > 1 {
		return conf.Errorf(r.id, "an effect is a file, a host or a command, so this rule matches none; write one rule for each")
	}
	if strings.Contains(r.NetworkHost, "/") {
		return conf.Errorf(r.id+".networkHost", "%q holds a slash; write HOST or HOST:PORT", r.NetworkHost)
	}
	if r.FilePath != "" {
		if r.path, err = newPathPattern(r.FilePath); err != nil {
			return conf.Errorf(r.id+".filePath", "%v", err)
		}
	}
	if r.When != "" {
		if r.when, err = newCondition(r.When); err != nil {
			return conf.Errorf(r.id+".when", "%v", err)
		}
	}
	return nil
}

// targets counts the rule's fields that say what is touched.
func (r *rule) targets() int {
	return min(len(r.FilePath), 1) + min(len(r.NetworkHost), 1) + min(len(r.Command), 1)
}

// first returns the verdict of the first rule that matches, among some that name the call's tool.
func (rs rules) first(among []int, c *Call, e tool.Effect) (Verdict, bool) {
	var doubt Verdict // Set by a rule that might match a command not known in full.
	for _, i := range among {
		r := &rs[i]
		if !r.fitsKind(c, e) || !r.fitsPlace(c, e) {
			continue
		}
		if fit := r.fitsCommand(e); fit != yes {
			if fit == maybe && doubt.Action == "" {
				doubt = Verdict{Ask, r.id, "part of the command is known only when it runs"}
			}
			continue
		}
		if r.when != nil {
			holds, err := r.when.holds(c, e)
			if err != nil {
				return Verdict{Deny, r.id, "its condition cannot be evaluated: " + err.Error()}, true
			}
			if !holds {
				continue
			}
		}
		return Verdict{r.Action, r.id, r.Reason}.Stricter(doubt), true
	}
	return doubt, doubt.Action != ""
}

// denyAll reports whether the rules deny a tool whatever its arguments.
func (rs rules) denyAll(t Tool) bool {
	for i := range rs {
		switch r := &rs[i]; {
		case !r.names(t):
		case r.Action != Deny:
			return false
		case r.targets() == 0 && r.Kind == "" && r.When == "":
			return true
		}
	}
	return false
}

func (r *rule) names(t Tool) bool {
	return t.named(cmp.Or(r.Tool, "*"), r.Action != Allow)
}

// named reports whether a pattern in a setting that allows, or holds back, means the tool.
func (t Tool) named(pattern string, holdsBack bool) bool {
	if t.Discovery {
		return slices.Contains(t.Names, pattern)
	}
	fits := func(name string) bool { return text.Match(pattern, name) }
	return slices.ContainsFunc(t.Names, fits) || holdsBack && slices.ContainsFunc(t.Borrowed, fits)
}

// fitsKind reads a kind narrowly in a rule that allows, and widely in one that
// holds back: there write covers destructive, and the call's own kind counts.
func (r *rule) fitsKind(c *Call, e tool.Effect) bool {
	if r.Kind == "" {
		return true
	}
	aboutCall := r.targets() == 0
	if r.Action == Allow {
		return r.Kind == e.Kind && (!aboutCall || r.Kind == c.Kind)
	}
	covers := func(k tool.Kind) bool { return k == r.Kind || k == tool.Destructive && r.Kind == tool.Write }
	return covers(e.Kind) || aboutCall && covers(c.Kind)
}

func (r *rule) fitsPlace(c *Call, e tool.Effect) bool {
	switch {
	case r.path != nil:
		return e.Path != "" && r.path.matches(c.Caller.Workspace, e.Path)
	case r.NetworkHost != "":
		return e.Host != "" && egress.MatchHost(r.NetworkHost, e.Host)
	}
	return true
}
