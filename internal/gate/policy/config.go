package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/text"
)

// Config is the part of the configuration that policy reads.
type Config struct {
	// Mode is sandboxed, locked or unrestricted. Default sandboxed.
	Mode Mode `yaml:"mode"`
	// Protect lifts built-in protections: false, for a class or a path pattern.
	Protect map[string]bool `yaml:"protect"`
	Levels  Levels          `yaml:"policy"`
	// Orgs holds each organization's own policy, from the organizations section.
	Orgs map[string]Org `yaml:"-"`
}

// Levels is the policy section. It holds in every organization.
type Levels struct {
	// Global holds for every caller.
	Global Level `yaml:"global"`
	// Departments and Agents narrow it, by name.
	Departments map[string]Level `yaml:"departments"`
	Agents      map[string]Agent `yaml:"agents"`
	// Taint is what follows once a caller has read what strangers wrote.
	Taint Taint `yaml:"taint"`
}

// An Org is an organization's level, and the levels below it.
type Org struct {
	Level       `yaml:",inline"`
	Departments map[string]Level `yaml:"departments"`
	Agents      map[string]Agent `yaml:"agents"`
}

// An Agent is one agent's level.
type Agent struct {
	Level `yaml:",inline"`
	// DepartmentID names the agent's department.
	DepartmentID string `yaml:"departmentId"`
}

// A Level narrows what the levels above it allow.
type Level struct {
	// Mode narrows the mode of the level above.
	Mode Mode `yaml:"mode"`
	// AllowedActions, if set, lists the only tools that may be used, with *.
	AllowedActions *[]string `yaml:"allowedActions"`
	// RequiresHumanApproval lists tools whose every call asks.
	RequiresHumanApproval []string `yaml:"requiresHumanApproval"`
	// Rules are tried in order, and the first that matches decides.
	Rules      []Rule  `yaml:"rules"`
	RateLimits []Limit `yaml:"rateLimits"`
}

// A Limit bounds how often one caller may call the tools that it names, together.
type Limit struct {
	// Tool is a name with *; every tool unless set.
	Tool string `yaml:"tool"`
	// PerMinute is how many calls may be made in a minute.
	PerMinute int `yaml:"perMinute"`
	// Burst is how many calls may come at once; PerMinute unless set.
	Burst int `yaml:"burst"`
	// ID is the setting's path.
	ID string `yaml:"-"`
}

// Taint says what follows from a caller's reading untrusted content.
type Taint struct {
	// TTL is how long the caller then counts as tainted. Default 30m.
	TTL conf.Duration `yaml:"ttl"`
	// KeepGrants lets a grant cover a tainted caller's sending a message.
	KeepGrants bool `yaml:"keepGrants"`
}

// Lasts returns the TTL in force.
func (t Taint) Lasts() time.Duration { return t.TTL.Or(30 * time.Minute) }

// CheckBlanks refuses a setting that was left without a value, where to read it
// as absent would make a list or a rule hold for everything.
func CheckBlanks(settings []string) error {
	for _, path := range settings {
		dot := strings.LastIndexByte(path, '.')
		switch section, key := path[:max(dot, 0)], path[dot+1:]; {
		case !strings.Contains("."+path, ".policy."):
		case key == "allowedActions":
			return conf.Errorf(path, "has no value; write [] to allow no tool, or remove it to allow all")
		case strings.Contains(section, ".rules[") && key != "reason":
			return conf.Errorf(path, "has no value; give it one, or remove it to match everything")
		}
	}
	return nil
}

// Compile checks a configuration. own lists Toolrail's own files.
func Compile(cfg Config, own Own) (p *Policy, err error) {
	p = &Policy{Taint: cfg.Levels.Taint, orgs: map[string]*scope{}, byID: map[string]*rule{}, chains: map[member]*chain{}}
	root := &level{Level: Level{Mode: cmp.Or(cfg.Mode, Sandboxed)}}
	if err := conf.OneOf("mode", root.Mode, modes...); err != nil {
		return nil, err
	}
	if p.protection, err = newProtection(cfg.Protect, own); err != nil {
		return nil, err
	}
	shared := Org{cfg.Levels.Global, cfg.Levels.Departments, cfg.Levels.Agents}
	if p.shared, err = p.compileScope("policy", "policy.global", shared, &scope{top: []*level{root}}); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Orgs)) {
		id := "organizations." + name + ".policy"
		if p.orgs[name], err = p.compileScope(id, id, cfg.Orgs[name], p.shared); err != nil {
			return nil, err
		}
	}
	if len(p.orgs)+len(shared.Departments)+len(shared.Agents) == 0 {
		p.only = p.newChain(member{})
	}
	return p, nil
}

// compileScope adds a section's levels to those of the scope above it.
func (p *Policy) compileScope(id, topID string, written Org, above *scope) (*scope, error) {
	top, err := p.compileLevel(topID, written.Level, above.top)
	if err != nil {
		return nil, err
	}
	s := &scope{top: slices.Concat(above.top, []*level{top}), departments: map[string][]*level{}, agents: map[string][]*level{}}
	maps.Copy(s.departments, above.departments)
	maps.Copy(s.agents, above.agents)
	for _, name := range slices.Sorted(maps.Keys(written.Departments)) {
		l, err := p.compileLevel(id+".departments."+name, written.Departments[name], slices.Concat(s.top, s.departments[name]))
		if err != nil {
			return nil, err
		}
		s.departments[name] = slices.Concat(s.departments[name], []*level{l})
	}
	for _, name := range slices.Sorted(maps.Keys(written.Agents)) {
		agent, id := written.Agents[name], id+".agents."+name
		if agent.DepartmentID != "" && s.departments[agent.DepartmentID] == nil {
			return nil, conf.Errorf(id+".departmentId", "there is no department %q", agent.DepartmentID)
		}
		l, err := p.compileLevel(id, agent.Level, slices.Concat(s.top, s.departments[agent.DepartmentID], s.agents[name]))
		if err != nil {
			return nil, err
		}
		l.department, s.agents[name] = agent.DepartmentID, slices.Concat(s.agents[name], []*level{l})
	}
	return s, nil
}

func (p *Policy) compileLevel(id string, written Level, parents []*level) (l *level, err error) {
	l = &level{Level: written, id: id}
	p.levels = append(p.levels, l)
	if err := conf.OneOf(id+".mode", cmp.Or(l.Mode, Sandboxed), modes...); err != nil {
		return nil, err
	}
	for _, parent := range parents {
		if err := l.checkWithin(parent); err != nil {
			return nil, err
		}
	}
	l.RateLimits = slices.Clone(l.RateLimits)
	for i := range l.RateLimits {
		limit := &l.RateLimits[i]
		if limit.ID = fmt.Sprintf("%s.rateLimits[%d]", id, i); limit.PerMinute < 1 || limit.Burst < 0 {
			return nil, conf.Errorf(limit.ID, "perMinute must be 1 or more, and burst cannot be negative")
		}
	}
	l.rules, err = compileRules(id, written.Rules)
	for i := range l.rules {
		p.byID[l.rules[i].id] = &l.rules[i]
	}
	return l, err
}

// checkWithin refuses a level that promises more than a level above it gives.
func (l *level) checkWithin(parent *level) error {
	if parent.Mode != "" && narrower(parent.Mode, l.Mode) {
		return conf.Errorf(l.id+".mode", "%s is wider than %s, which %s sets; a level can only narrow", l.Mode, parent.Mode, parent.setting("mode"))
	}
	if l.AllowedActions == nil || parent.AllowedActions == nil {
		return nil
	}
	for i, action := range *l.AllowedActions {
		if !slices.ContainsFunc(*parent.AllowedActions, func(wide string) bool { return text.Match(wide, action) }) {
			return conf.Errorf(fmt.Sprintf("%s.allowedActions[%d]", l.id, i), "%q is not within %s; a level can only narrow",
				action, parent.setting("allowedActions"))
		}
	}
	return nil
}

func narrower(a, b Mode) bool { return slices.Index(modes, a) < slices.Index(modes, b) }
