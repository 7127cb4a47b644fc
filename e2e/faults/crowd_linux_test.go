package faults

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolrail/internal/testkit"
)

// They all start at once on an empty state directory, so they also race to make it.
func TestThirtyTwoProcessesShareOneSQLiteFile(t *testing.T) {
	const processes = 32
	s, each := newSite(t, ""), sized(2, 50)
	s.write("tally", "|")
	facts := make([]string, processes*each)
	var all sync.WaitGroup
	for p := range processes {
		all.Go(func() {
			session, err := connect(t, &mcp.CommandTransport{Command: s.command("mcp")}, "")
			if err != nil {
				t.Error(err)
				return
			}
			defer session.Close()
			for i := p * each; i < (p+1)*each; i++ {
				facts[i] = fmt.Sprint("fact number ", i)
				for name, with := range map[string]args{"memory_store": {"fact": facts[i]}, "edit": (&effect{file: "tally"}).args()} {
					if err := callOver(t, session, name, with); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	if all.Wait(); t.Failed() {
		return
	}
	l := s.ledger()
	if done, recorded := strings.Count(s.read("tally"), "x"), l.count("edit", "tally", "ok"); done != len(facts) || recorded != done {
		t.Errorf("of %d edits, %d were done and %d recorded", len(facts), done, recorded)
	}
	s.serve().remembers(l, facts)
}

// connect opens a session of the official SDK's client, in a protocol version or ("") the newest.
func connect(t *testing.T, over mcp.Transport, version string) (*mcp.ClientSession, error) {
	return mcp.NewClient(&mcp.Implementation{Name: "faults", Version: "1"}, nil).
		Connect(t.Context(), over, &mcp.ClientSessionOptions{ProtocolVersion: version})
}

func callOver(t *testing.T, session *mcp.ClientSession, name string, with args) error {
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: with})
	if err == nil && result.IsError {
		return fmt.Errorf("%s: %.500s", name, testkit.JSON(result.Content))
	}
	return err
}
