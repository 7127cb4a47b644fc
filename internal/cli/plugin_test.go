package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolrail/internal/testkit"
)

func TestAPluginsLifeAndABackupOnTheCommandLine(t *testing.T) {
	testkit.OnlySQLite(t)
	o := operator{t, testkit.Options(t, "")}
	write := func(path, content string) { testkit.Check(t, os.WriteFile(path, []byte(content), 0o600)) }
	write(o.opts.Config, fmt.Sprintf("backup: {passphrase: open-sesame}\nmarketplace: {mcpRegistry: off, sources: {team: shelf}, trustedKeys: {me: %q}}", o.run(0, "plugin key")))
	write(filepath.Join(o.opts.Workspace, "SKILL.md"), "---\nname: manners\ndescription: Be polite\n---\nSay please.")
	publish := func(version string) {
		write(filepath.Join(o.opts.Workspace, "toolrail.plugin.json"), `{"id":"polite","description":"Good manners","skills":["."],"version":"`+version+`"}`)
		o.run(0, "plugin publish .", "Published polite "+version)
	}
	publish("1.0.0")
	o.run(0, "plugin search manners", "polite")
	o.run(3, "plugin install polite", "signed by me", "--yes")
	o.run(0, "plugin install polite@1.0.0 --yes", "Installed")
	o.run(0, "plugin update", "up to date")
	publish("1.1.0")
	o.run(0, "plugin update -y", "it replaces 1.0.0", "Installed polite 1.1.0")
	file := strings.TrimSpace(o.run(0, "backup"))
	o.run(0, "plugin rm polite")
	o.run(0, "plugin list", "No plugin")

	o.opts.Home = filepath.Join(t.TempDir(), "state")
	o.run(1, "restore "+file, "it is encrypted")
	t.Setenv("TOOLRAIL_BACKUP_PASSPHRASE", "open-sesame")
	o.run(0, "restore "+file, "Restored")
	o.run(0, "skills", "manners")
}
