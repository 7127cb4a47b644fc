package upstream_test

import (
	"testing"

	"toolrail/internal/source/upstream"
	"toolrail/internal/testkit"
)

func TestACrashIsToldByItsCauseAndNotItsStack(t *testing.T) {
	testkit.Need(t, "node")
	r := testkit.New(t, "mcpServers: {lost: {command: node, args: [missing.js]}}")
	var list upstream.Servers
	testkit.Check(t, r.Operate(t.Context(), "servers.list", map[string]bool{"check": true}, &list))
	testkit.Contains(t, list.Servers[0].Error, "Cannot find module")
}
