package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"toolrail/internal/wire"
)

type build struct {
	Version string `json:"version"`
	// Commit is empty where Go recorded none, as under go run.
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitzero"`
	Platform string `json:"platform"`
	Go       string `json:"go"`
}

func thisBuild() build {
	b := build{Version: wire.Version, Platform: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version()}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			switch s.Key {
			case "vcs.revision":
				b.Commit = s.Value
			case "vcs.modified":
				b.Modified = s.Value == "true"
			}
		}
	}
	return b
}

func (b build) String() string {
	facts := []string{b.Platform, b.Go}
	if b.Commit != "" {
		commit := fmt.Sprintf("commit %.12s", b.Commit)
		if b.Modified {
			commit += " with changes"
		}
		facts = append([]string{commit}, facts...)
	}
	return fmt.Sprintf("toolrail %s (%s)", b.Version, strings.Join(facts, ", "))
}

func (c *cli) version() *cobra.Command {
	var asJSON bool
	return jsonFlag(&cobra.Command{Use: "version", Short: "Print the version, commit and platform", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		if asJSON {
			return printJSON(thisBuild())
		}
		return printText(thisBuild().String())
	}}, &asJSON)
}
