//go:build linux

package e2e

import (
	"database/sql"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"toolrail/internal/store"
	"toolrail/internal/testkit"
	"toolrail/internal/wire"
)

var makeState = flag.Bool("make-state", false, "write this version's fixture in testdata/state")

// thisFixture is named for the release that this version is, or will become.
func thisFixture() string {
	release, _, _ := strings.Cut(wire.Version, "-")
	return "testdata/state/" + release + ".tar.gz"
}

func TestMakeState(t *testing.T) {
	if !*makeState {
		t.Skip("this writes a fixture: pass -make-state")
	}
	s := newState(t)
	s.write("work/README", "A project.\n")
	t.Run("fill", func(t *testing.T) {
		s.open(t, stateConfig)
		for _, k := range kinds {
			k.make(s)
			s.known[k.name] = "made"
		}
	})
	s.t = t
	s.crash()
	s.postpone()
	s.write("known.json", string(testkit.JSON(s.known)))
	s.holdsNothingOfThisMachine()
	if !t.Failed() {
		s.run("tar", "-czf", here(t, thisFixture()), "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--exclude=toolrail.yaml", "-C", stateRoot, ".")
	}
}

func (s *state) database(home string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(home, store.File))
	testkit.Check(s.t, err)
	s.t.Cleanup(func() { db.Close() })
	return db
}

// crash kills a process during a call, with the call's record in its journal alone.
func (s *state) crash() {
	cmd := s.command("toolrail", "mcp", "--agent", "crashed")
	in, err := cmd.StdinPipe()
	testkit.Check(s.t, err)
	testkit.Check(s.t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	call := func(id, name string) {
		_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":`+id+`,"method":"tools/call","params":{"name":"`+name+`","arguments":{}}}`+"\n")
	}
	_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{}}}`+"\n")
	call("1", "keyed__echo")
	db := s.database(stateRoot + "/state")
	defer db.Close()
	testkit.Eventually(s.t, "the first call is copied", func() bool {
		var calls int
		return db.QueryRow(`SELECT COUNT(*) FROM audit_keys WHERE agent = 'crashed' AND outcome = 'ok'`).Scan(&calls) == nil && calls > 0
	})
	db.SetMaxOpenConns(1)
	_, err = db.Exec(`PRAGMA busy_timeout = 20000; BEGIN IMMEDIATE`) // So that nothing more is.
	testkit.Check(s.t, err)
	call("2", "keyed__hang")
	testkit.Eventually(s.t, "the second call runs", s.services.hanging.Load)
	testkit.Check(s.t, cmd.Process.Kill())
}

// postpone dates to the year 2200 what has a life that no setting lengthens.
func (s *state) postpone() {
	db := s.database(stateRoot + "/state")
	defer db.Close()
	for table, column := range map[string]string{
		"results": "created_at", "sessions": "expires_at", "edit_history": "created_at", "embeddings": "created_at",
		"officecli_documents": "used_at", "outbox": "created", "wihs": "changed_at", "approvals": "expires_at",
	} {
		_, err := db.Exec(`UPDATE ` + table + ` SET ` + column + ` = 7258118400000`)
		testkit.Check(s.t, err)
	}
}

func (s *state) holdsNothingOfThisMachine() {
	home, _ := os.UserHomeDir()
	testkit.Check(s.t, filepath.WalkDir(stateRoot, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		for _, own := range []string{home + "/", filepath.Dir(here(s.t, ".")), filepath.Dir(s.home), filepath.Dir(os.Args[0])} {
			if strings.Contains(string(content), own) {
				s.t.Errorf("%s holds %s", path, own)
			}
		}
		return err
	}))
}
