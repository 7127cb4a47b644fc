package store_test

import (
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"toolrail/internal/store"
	"toolrail/internal/testkit"
	"toolrail/tool"
)

func twoProcesses(t *testing.T) (both [2]*store.DB) {
	t.Parallel()
	server := store.Server{URL: testkit.Postgres(t, "fsync=off").URL, Key: "0123456789abcdef0123456789abcdef"}
	for i := range both {
		db, err := store.OpenOn(t.Context(), t.TempDir(), server)
		testkit.Check(t, err)
		t.Cleanup(func() { db.Close() })
		both[i] = db
	}
	return both
}

func TestALostCommitIsNotToldAsAFailure(t *testing.T) {
	dbs := twoProcesses(t)
	err := dbs[0].Tx(t.Context(), func(tx *sql.Tx) error {
		var backend int
		testkit.Check(t, tx.QueryRow(`SELECT pg_backend_pid()`).Scan(&backend))
		_, err := dbs[1].Exec(`SELECT pg_terminate_backend($1::BIGINT::INT, 5000)`, backend)
		return err
	})
	if failure := tool.AsError(err); failure.Code != tool.CodeUnavailable {
		t.Error(err)
	} else {
		testkit.Contains(t, failure.Message+failure.Hint, "may have saved", "Check before")
	}
}

func TestAPoolerThatForgetsStatementsIsNamed(t *testing.T) {
	err := twoProcesses(t)[0].Tx(t.Context(), func(tx *sql.Tx) error {
		_, err := tx.Exec(`SELECT $1::TEXT`, "")
		_, forgot := tx.Exec(`DEALLOCATE ALL`)
		testkit.Check(t, errors.Join(err, forgot))
		_, err = tx.Exec(`SELECT $1::TEXT`, "")
		return err
	})
	testkit.Contains(t, fmt.Sprint(err), "default_query_exec_mode=cache_describe")
}

func TestAProcessThatFreezesMidAnswerLosesItsTurn(t *testing.T) {
	dbs := twoProcesses(t)
	var others error
	frozen := dbs[0].Tx(t.Context(), func(tx *sql.Tx) error {
		return store.Each(t.Context(), tx, func(rows *sql.Rows) error {
			var n int
			err := rows.Scan(&n, new(string))
			if n == 1 {
				others = dbs[1].Tx(t.Context(), func(*sql.Tx) error { return nil })
			}
			return err
		}, `SELECT n, repeat('x', 1000000) FROM generate_series(1, 100) AS n`)
	})
	if others != nil || tool.CodeOf(frozen) != tool.CodeUnavailable {
		t.Errorf("the other got %v, and the frozen one %v", others, frozen)
	}
}
