package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/bench/internal/measure"
)

type programs struct{ toolrail, agentBrowser, playwright, chromium string }

type args = map[string]any

// A contender is an MCP server, with its own words for each action.
type contender struct {
	name    string
	session *mcp.ClientSession
	words   func(action, selector, value string) (string, args)
}

func (p programs) start(dir, site string) []*contender {
	config := filepath.Join(dir, "toolrail.yaml")
	measure.Must(os.WriteFile(config, fmt.Appendf(nil, "network: {allow: [%q]}\nbrowser: {program: %q}\nlimits: {resultBytes: 0}", site, p.chromium), 0o600))
	var all []*contender
	add := func(name string, words func(action, selector, value string) (string, args), program string, flags ...string) {
		if program == "" {
			return
		}
		cmd := exec.Command(program, flags...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(),
			"TOOLRAIL_HOME="+filepath.Join(dir, "state"), "AGENT_BROWSER_EXECUTABLE_PATH="+p.chromium, "AGENT_BROWSER_SOCKET_DIR="+dir)
		client := mcp.NewClient(&mcp.Implementation{Name: "bench"}, nil)
		all = append(all, &contender{name, measure.Get(client.Connect(context.Background(), &mcp.CommandTransport{Command: cmd}, nil)), words})
	}
	add("Toolrail", toolrail, p.toolrail, "mcp", "--config", config)
	add("agent-browser", agentBrowser, p.agentBrowser, "mcp")
	options := []string{"--headless", "--isolated", "--executable-path", p.chromium, "--timeout-settle", "0", "--snapshot-mode", "none", "--codegen", "none"}
	if os.Geteuid() == 0 { // Chromium does not start as root without it.
		options = append(options, "--no-sandbox")
	}
	add("Playwright", playwright, p.playwright, options...)
	return all
}

// do returns the text of an action's result, and whether it was called a success.
func (c *contender) do(action, selector, value string) (text string, ok bool) {
	name, arguments := c.words(action, selector, value)
	result := measure.Get(c.session.CallTool(context.Background(), &mcp.CallToolParams{Name: name, Arguments: arguments}))
	for _, block := range result.Content {
		if words, isText := block.(*mcp.TextContent); isText {
			text += words.Text
		}
	}
	return text, !result.IsError
}

func (c *contender) stop() {
	c.do("close", "", "")
	c.session.Close()
}

func toolrail(action, selector, value string) (string, args) {
	switch action {
	case "open":
		return "browser", args{"action": action, "url": value}
	case "whole":
		return "browser", args{"action": "snapshot", "limit": 100_000}
	case "fill", "select":
		return "browser", args{"action": action, "selector": selector, "value": value}
	}
	return "browser", args{"action": action, "selector": selector}
}

func agentBrowser(action, selector, value string) (string, args) {
	if action == "whole" || action == "snapshot" { // It must list the text too, as the others do.
		return "agent_browser_snapshot", args{"interactive": false}
	}
	return "agent_browser_" + action, map[string]args{
		"open": {"url": value}, "fill": {"selector": selector, "text": value}, "select": {"selector": selector, "values": []string{value}},
		"check": {"selector": selector}, "click": {"selector": selector}, "get_text": {"selector": selector}, "close": {},
	}[action]
}

func playwright(action, selector, value string) (string, args) {
	switch action {
	case "open":
		return "browser_navigate", args{"url": value}
	case "fill":
		return "browser_type", args{"target": selector, "text": value}
	case "select":
		return "browser_select_option", args{"target": selector, "values": []string{value}}
	case "check", "click":
		return "browser_click", args{"target": selector}
	case "get_text":
		return "browser_snapshot", args{"target": selector}
	case "close":
		return "browser_close", args{}
	}
	return "browser_snapshot", args{}
}
