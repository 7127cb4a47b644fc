package gate_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"toolrail/internal/testkit"
	"toolrail/tool"
)

func doing(def tool.Def, run func(context.Context, tool.Env) (any, error)) tool.Tool {
	return tool.New(def, func(ctx context.Context, env tool.Env, _ struct{}) (any, error) { return run(ctx, env) })
}

func TestAMisbehavingToolIsOnlyAFailedCall(t *testing.T) {
	r, released := testkit.New(t, ""), make(chan struct{})
	defer close(released)
	r.Register(
		doing(tool.Def{Name: "panics"}, func(context.Context, tool.Env) (any, error) { panic("oh") }),
		doing(tool.Def{Name: "hangs", Timeout: time.Millisecond}, func(context.Context, tool.Env) (any, error) { <-released; return nil, nil }),
		doing(tool.Def{Name: "recurses"}, func(ctx context.Context, env tool.Env) (any, error) { return env.Call(ctx, "recurses", nil) }),
		doing(tool.Def{Name: "mute"}, func(context.Context, tool.Env) (any, error) { return nil, nil }),
	)
	r.Refused(tool.CodeInternal, "panics", nil)
	r.Refused(tool.CodeTimeout, "hangs", nil)
	r.Refused(tool.CodeTooLarge, "recurses", nil)
	if got := r.Must("mute", "null").String(); got != `{"ok":true}` {
		t.Errorf("nothing became %s", got)
	}
}

func TestACallThatCannotBeRecordedDoesNotRun(t *testing.T) {
	r := testkit.New(t, "")
	rename := func(from, to string) error {
		return os.Rename(filepath.Join(r.Options.Home, from), filepath.Join(r.Options.Home, to))
	}
	journal := "audit"
	if r.DB.Postgres() {
		journal, rename = "audit_journal", func(from, to string) error {
			_, err := r.DB.Exec(`ALTER TABLE ` + from + ` RENAME TO ` + to)
			return err
		}
	}
	testkit.Check(t, rename(journal, "away"))
	r.Write("f", "old")
	r.Refused(tool.CodeUnavailable, "write", `{"path":"f","content":"new"}`)
	r.Refused(tool.CodeUnavailable, "read", `{"path":"f"}`)
	testkit.Check(t, rename("away", journal))
	if got := r.Must("read", `{"path":"f"}`).Text; got != "old" {
		t.Errorf("the file holds %q", got)
	}
}

func TestASecretIsRedactedBeforeAResultIsCut(t *testing.T) {
	const value = "made-up-secret-value"
	r := testkit.New(t, "limits: {resultBytes: 1024}")
	r.Gate.Secrets.Add(value)
	r.Register(doing(tool.Def{Name: "leaks"}, func(context.Context, tool.Env) (any, error) { return strings.Repeat(value+" ", 500), nil }))
	var page struct {
		Handle string `json:"handle"`
	}
	first := r.Must("leaks", nil)
	testkit.Check(t, first.Decode(&page))
	if seen := first.Text + r.Must("read_result", page).Text + string(testkit.JSON(r.Records())); strings.Contains(seen, "made-up") {
		t.Errorf("leaked in %.300s", seen)
	}
}
