package testkit

import (
	"errors"
	"testing"

	"toolrail/internal/store"
	"toolrail/internal/testkit/pg"
)

// Postgres starts a server of the test's own.
func Postgres(t testing.TB, settings ...string) *pg.Server {
	t.Helper()
	server, err := pg.New(settings...)
	if errors.Is(err, pg.ErrMissing) {
		Lacking(t, "this test needs a database server: %v", err)
	}
	Check(t, err)
	t.Cleanup(func() { Check(t, server.Close()) })
	return server
}

// OnlySQLite leaves a test of SQLite's own out of the run that puts every state on PostgreSQL.
func OnlySQLite(t testing.TB) {
	t.Helper()
	if store.TestServer != "" {
		t.Skip("this is about SQLite, and runs with the other run")
	}
}
