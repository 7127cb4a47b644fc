//go:build linux

package e2e

import (
	"path/filepath"
	"testing"

	"toolrail/internal/store"
	"toolrail/internal/testkit"
)

func TestEachReleasesStateOpensWhole(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/state/*.tar.gz")
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) { unpackState(t, fixture).readBack(t, stateConfig) })
	}
}

func TestEachReleasesStateMovesWholeToPostgreSQL(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/state/*.tar.gz")
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			s := unpackState(t, fixture)
			config := stateConfig + "database: " + testkit.Postgres(t).URL + "\ncluster: {key: a-key-that-guards-nothing-at-all-here}\n"
			s.write("toolrail.yaml", config)
			s.has(s.cli("database move"), "The audit verifies")
			s.readBack(t, config)
		})
	}
}

func TestThisReleasesStateHasARowInEveryTable(t *testing.T) {
	s := unpackState(t, thisFixture())
	empty := testkit.New(t, "") // Its tables are today's.
	tables, err := store.Column[string](t.Context(), s.database(empty.Options.Home), `SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual') AND name NOT LIKE 'sqlite_%'`)
	testkit.Check(t, err)
	if len(tables) == 0 {
		t.Fatal("no table was found")
	}
	kept := s.database(stateRoot + "/state")
	for _, table := range tables {
		var rows int
		if err := kept.QueryRow(`SELECT COUNT(*) FROM ` + table).Scan(&rows); rows == 0 {
			t.Errorf("the fixture has no row in %s (%v); see testdata/state/README.md", table, err)
		}
	}
}
