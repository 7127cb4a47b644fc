package reference

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"toolrail/internal/cli"
	"toolrail/internal/testkit"
)

func commands(p *page, _ *testkit.Rig) {
	root := cli.Root()
	p.line("# Command reference")
	p.paragraph("Every command takes these flags:\n\n```\n%s```", root.PersistentFlags().FlagUsages())
	for _, cmd := range root.Commands() {
		command(p, cmd)
	}
}

func command(p *page, cmd *cobra.Command) {
	if cmd.Hidden {
		return
	}
	heading := strings.Repeat("#", len(strings.Fields(cmd.CommandPath())))
	p.paragraph("%s %s", heading, code(cmd.Parent().CommandPath()+" "+cmd.Use))
	p.paragraph("%s", prose(cmp.Or(cmd.Long, cmd.Short+".")))
	for _, block := range []string{cmd.LocalFlags().FlagUsages(), cmd.Example} {
		if block != "" {
			p.paragraph("```\n%s\n```", strings.TrimRight(block, "\n"))
		}
	}
	for _, child := range cmd.Commands() {
		command(p, child)
	}
}
