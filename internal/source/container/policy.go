package container

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"toolrail/internal/conf"
	"toolrail/internal/sandbox"
	"toolrail/internal/text"
	"toolrail/tool"
)

// Policy is the containers section.
type Policy struct {
	// Backend runs the tools.
	Backend sandbox.Backend `yaml:"backend"`
	// Approval is ask, auto or deny. Default ask.
	Approval string `yaml:"approval"`
	// Images and BaseImages, if set, list those that may be added and built on, with *.
	Images     []string `yaml:"images"`
	BaseImages []string `yaml:"baseImages"`
	// Banned lists regular expressions that no Dockerfile may match.
	Banned []string `yaml:"bannedPatterns"`
	// Networks lists the modes that may be requested: by default none and bridge.
	Networks []string `yaml:"networks"`
	// MaxTimeout is the longest that a manifest may request. Default 1h.
	MaxTimeout conf.Duration `yaml:"maxTimeout"`
	// MaxMemory is the most that a manifest may request.
	MaxMemory sandbox.Size `yaml:"maxMemory"`
}

// Check finds the faults in the section.
func (p Policy) Check() error {
	err := cmp.Or(
		conf.OneOf("containers.backend", cmp.Or(p.Backend, sandbox.Unpacked), sandbox.Unpacked, sandbox.Engine, sandbox.Machine, sandbox.Kube),
		conf.OneOf("containers.approval", cmp.Or(p.Approval, "ask"), "ask", "auto", "deny"))
	for _, network := range p.Networks {
		err = cmp.Or(err, conf.OneOf("containers.networks", network, networks...))
	}
	for _, pattern := range p.Banned {
		if _, bad := regexp.Compile("(?m)" + pattern); bad != nil {
			return conf.Errorf("containers.bannedPatterns", "%v", bad)
		}
	}
	return err
}

func violation(format string, args ...any) error {
	return tool.Errorf(tool.CodeDenied, "the container policy refuses this: "+format, args...).WithHint("An operator sets it under containers.")
}

func (p Policy) allowsNetwork(mode string) bool {
	return mode == "none" || slices.Contains(p.Networks, mode) || p.Networks == nil && mode == "bridge"
}

// listed matches a name as it is written. One without a tag is also tried with :latest.
func listed(patterns []string, ref string) bool {
	return patterns == nil || slices.ContainsFunc(patterns, func(pattern string) bool {
		return !strings.Contains(ref, "..") && (text.Match(pattern, ref) || text.Match(pattern, ref+":latest"))
	})
}

func (p Policy) admitImage(ref string) error {
	if !listed(p.Images, ref) {
		return violation("%s is not among containers.images", ref)
	}
	return nil
}

func (p Policy) admitTool(c Capability) error {
	switch {
	case !p.allowsNetwork(c.Network):
		return violation("%s: network: %s is not among containers.networks", c.Name, c.Network)
	case c.timeout() > p.MaxTimeout.Or(time.Hour):
		return violation("%s: timeoutSeconds: %v is over containers.maxTimeout", c.Name, c.timeout())
	case p.MaxMemory != 0 && c.memory > p.MaxMemory:
		return violation("%s: memory: %s is over containers.maxMemory", c.Name, c.Memory)
	}
	return nil
}

// admitDockerfile returns every image that a Dockerfile takes from.
func (p Policy) admitDockerfile(dockerfile string) (bases []string, err error) {
	instructions, frontend := instructionsOf(dockerfile)
	for _, pattern := range p.Banned { // Also with lines joined, so that a line break hides nothing.
		if banned := regexp.MustCompile("(?m)" + pattern); banned.MatchString(dockerfile) || banned.MatchString(strings.Join(instructions, "\n")) {
			return nil, violation("the Dockerfile matches %s, of containers.bannedPatterns", pattern)
		}
	}
	if bases = basesOf(instructions); frontend != "" {
		bases = append(bases, frontend)
	}
	for _, base := range bases {
		if p.BaseImages != nil && strings.Contains(base, "$") {
			return nil, violation("the base image %s is known only when it is built; name it outright", base)
		} else if !listed(p.BaseImages, base) {
			return nil, violation("the base image %s is not among containers.baseImages", base)
		}
	}
	if !p.allowsNetwork("host") && slices.ContainsFunc(instructions, func(line string) bool {
		return slices.ContainsFunc(optionsOf(line), func(option string) bool { return strings.EqualFold(option, "--network=host") })
	}) {
		return nil, violation("a step asks for the host's network, which is not among containers.networks")
	}
	return bases, nil
}

// instructionsOf returns a Dockerfile's instructions, each on one line, and the image that its syntax directive names.
func instructionsOf(dockerfile string) (instructions []string, frontend string) {
	escape, pending, atTop := `\`, "", true
	for line := range strings.Lines(dockerfile) {
		bare := strings.TrimSpace(line)
		if comment, ok := strings.CutPrefix(bare, "#"); ok || bare == "" || strings.HasPrefix(bare, "//") && pending == "" {
			name, value, directive := strings.Cut(strings.TrimPrefix(comment, "//"), "=")
			switch name, value = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(value); {
			case name == "syntax" && instructions == nil:
				frontend = value
			case name == "escape" && atTop && value != "":
				escape = value
			case !directive || name != "check":
				atTop = false
			}
			continue
		}
		start, continued := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), escape)
		if pending, atTop = pending+start, false; !continued {
			instructions, pending = append(instructions, strings.TrimSpace(pending)), ""
		}
	}
	return append(instructions, strings.TrimSpace(pending)), frontend
}

// optionsOf returns the options that follow an instruction's name, without their quotes.
func optionsOf(instruction string) (options []string) {
	words := strings.Fields(strings.NewReplacer(`"`, "", `'`, "", `\`, "").Replace(instruction))
	if len(words) > 0 && strings.EqualFold(words[0], "onbuild") {
		words = words[1:]
	}
	for i := 1; i < len(words) && strings.HasPrefix(words[i], "--"); i++ {
		options = append(options, words[i])
	}
	return options
}

func basesOf(instructions []string) (bases []string) {
	stages := []string{"scratch"}
	add := func(ref string) {
		if !slices.Contains(stages, strings.ToLower(ref)) && !slices.Contains(bases, ref) {
			bases = append(bases, ref)
		}
	}
	count := 0
	for _, instruction := range instructions {
		words, options := strings.Fields(instruction), optionsOf(instruction)
		if rest := words[min(1+len(options), len(words)):]; len(rest) > 0 && strings.EqualFold(words[0], "from") {
			if add(rest[0]); len(rest) > 2 {
				stages = append(stages, strings.ToLower(rest[2]))
			}
			stages, count = append(stages, fmt.Sprint(count)), count+1
		}
		for _, option := range options { // COPY --from=X, and RUN --mount=from=X.
			for field := range strings.SplitSeq(strings.TrimPrefix(strings.TrimPrefix(option, "--mount="), "--"), ",") {
				if name, ref, _ := strings.Cut(field, "="); strings.EqualFold(name, "from") {
					add(ref)
				}
			}
		}
	}
	return bases
}
