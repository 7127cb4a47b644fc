package app_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"toolrail/internal/app"
	"toolrail/internal/testkit"
	"toolrail/internal/testkit/pg"
	"toolrail/tool"
)

const clusterKey = "cluster: {key: 0123456789abcdef0123456789abcdef}\n"

// serve makes a replica of a rig.
func serve(t *testing.T, r *testkit.Rig) (stop func()) {
	listener, err := r.Listen(t.Context(), "127.0.0.1:0")
	testkit.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	events := make(chan error)
	go func() { events <- r.Serve(ctx, listener, func() error { events <- nil; return nil }) }()
	testkit.Check(t, <-events)
	return func() {
		cancel()
		testkit.Check(t, errors.Join(<-events, r.Close()))
	}
}

func TestAMovedStateAnswersAsItDid(t *testing.T) {
	testkit.OnlySQLite(t)
	before := testkit.New(t, "")
	token := before.Token("ci", tool.Agent)
	testkit.Check(t, before.Operate(t.Context(), "secrets.set", map[string]string{"name": "s", "value": "a-secret-value"}, nil))
	before.Write("notes/a.md", "# Zürich\nThe lake is cold. a-secret-value "+strings.Repeat("x", 5000))
	before.Must("knowledge_ingest", `{"path": "notes"}`)
	before.Must("memory", `{"operation": "write", "key": "k\u0000", "value": "nul\u0000and\ufdd0mark"}`)
	before.Must("str_replace_editor", `{"command": "create", "path": "empty.txt", "file_text": ""}`)
	for i := range 600 {
		before.Must("memory_store", fmt.Sprintf(`{"fact": "Fact %d is about 東京 and cafés", "entities": ["t%d"]}`, i, i%3))
	}
	for i := range 5 {
		before.Must("tasks", fmt.Sprintf(`{"action": "add", "title": "Résumé %d of Q3"}`, i))
	}
	questions := [][2]string{
		{"knowledge_search", `{"query": "zurich lake"}`}, {"memory", `{"operation": "read", "key": "k\u0000"}`}, {"read", `{"path": "notes/a.md"}`},
		{"memory_timeline", `{"query": "東京"}`}, {"memory_recall", `{"query": "cafe 17", "deep": true}`}, {"memory_recall", `{"query": "cafe", "entity": "t1", "deep": true}`},
		{"tasks", `{"action": "search", "query": "SUME q3"}`}, {"tasks", `{"action": "counts"}`},
	}
	var answers []string
	for _, q := range questions {
		answers = append(answers, before.Must(q[0], q[1]).String())
	}

	opts := before.Options
	if _, err := app.Move(t.Context(), opts); tool.CodeOf(err) != tool.CodeInvalidArguments {
		t.Errorf("with no database: %v", err)
	}
	testkit.Check(t, os.WriteFile(opts.Config, []byte(clusterKey+"database: "+testkit.Postgres(t, "fsync=off").URL), 0o600))
	if _, err := app.Move(t.Context(), opts); tool.CodeOf(err) != tool.CodeConflict {
		t.Errorf("while it is in use: %v", err)
	}
	testkit.Check(t, before.Close())
	elsewhere := opts
	elsewhere.Home = t.TempDir()
	stop := serve(t, testkit.Open(t, elsewhere))
	if _, err := app.Move(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "a replica is serving") {
		t.Fatalf("while a replica serves the other: %v", err)
	}
	stop()
	moved, err := app.Move(t.Context(), opts)
	if testkit.Check(t, err); moved.Records < 1200 {
		t.Errorf("%+v", moved)
	}
	if _, err := app.Move(t.Context(), opts); tool.CodeOf(err) != tool.CodeConflict {
		t.Errorf("a second time: %v", err)
	}
	testkit.Check(t, os.Remove(moved.From))

	after := testkit.Open(t, opts)
	for i, q := range questions {
		if got := after.Must(q[0], q[1]).String(); got != answers[i] {
			t.Errorf("%s:\n%.600s\nwas:\n%.600s", q, got, answers[i])
		}
	}
	if status, body, _ := after.HTTP(token, "GET /api/v1/whoami", nil); status != 200 {
		t.Error(body)
	}
	after.Must("memory_store", `{"fact": "Numbers go on from where they were"}`)
	testkit.Contains(t, after.Must("tasks", `{"action": "add", "title": "Next"}`).String(), "task_6")
	after.Must("str_replace_editor", `{"command": "undo_edit", "path": "empty.txt"}`)
}

func TestDatabaseSettings(t *testing.T) {
	server := testkit.Postgres(t, "fsync=off")
	first := testkit.New(t, "database: "+server.URL)
	first.Write("env.txt", "DATABASE_URL="+server.URL+"\nother: postgres://toolrail:"+pg.Password+"@elsewhere/db")
	for _, result := range []*tool.Result{first.Must("read", `{"path": "env.txt"}`), first.Must("config", `{}`)} {
		if strings.Contains(result.String(), pg.Password) {
			t.Error(result.String())
		}
	}
	_, err := first.DB.Exec(`CREATE SCHEMA theirs CREATE TABLE migrations (id INT); CREATE ROLE guest LOGIN PASSWORD '` + pg.Password + `'`)
	testkit.Check(t, err)
	for config, want := range map[string]string{
		"database: " + server.URL:                                                                 "another cluster key",
		"database: " + server.URL + "\ncluster: {key: short}":                                     "at least 32",
		"database: " + strings.Replace(server.URL, "toolrail:", "nobody:", 1):                     "password authentication failed",
		"database: " + server.URL + "&connect_timeout=soon":                                       "check its options",
		"database: " + strings.Replace(server.URL, ":not", ":x@not", 1):                           "%40",
		"database: postgres://127.0.0.1:1/" + pg.Password + "@127.0.0.1/db":                       "%2F",
		"database: ${env:NO_SUCH_URL:-}":                                                          "is empty",
		"database: " + server.URL + "&search_path=theirs":                                         "such as migrations",
		"database: " + strings.Replace(server.URL, "toolrail:", "guest:", 1) + "&search_path=new": "must own the database",
		"database: state.db":     "starts with postgres://",
		"database: ${secret:db}": "${env:NAME}",
	} {
		if _, err := app.Open(t.Context(), testkit.Options(t, config)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), pg.Password) {
			t.Errorf("%s: got %v, want %s", config, err, want)
		}
	}
	testkit.New(t, "database: "+server.URL+"\ncluster:\n  key: ${file:"+first.Options.Home+"/cluster-key.txt}")
	key, err := os.ReadFile(first.Options.Home + "/cluster-key.txt")
	testkit.Check(t, err)
	t.Setenv("WITH_NEWLINE", string(key))
	testkit.New(t, fmt.Sprintf("database: |\n  %s\ncluster:\n  key: ${env:WITH_NEWLINE}", server.URL))
	for option, want := range map[string]string{"search_path=Apart": "apart", "search_path=listed,public": "listed", "search_path=%22Quoted%22": "Quoted", "options=-csearch_path%3Dopted": "opted"} {
		var schema string
		apart := testkit.New(t, "database: "+server.URL+"&"+option)
		testkit.Check(t, apart.DB.QueryRow(`SELECT current_schema()`).Scan(&schema))
		if schema != want || len(apart.Records()) != 0 || len(first.Records()) != 2 {
			t.Errorf("%s is in %s, or shares an audit", option, schema)
		}
	}
}

func TestAFailedQueryLeavesNoSecretUnredacted(t *testing.T) {
	config := clusterKey + "database: " + testkit.Postgres(t, "fsync=off").URL
	one, other := testkit.New(t, config), testkit.New(t, config)
	testkit.Check(t, one.Operate(t.Context(), "secrets.set", map[string]string{"name": "s", "value": "a-secret-value"}, nil))
	other.Write("leak.txt", "a-secret-value")
	for _, rename := range []string{"keys RENAME TO away", "away RENAME TO keys"} {
		_, err := one.DB.Exec(`ALTER TABLE ` + rename)
		testkit.Check(t, err)
		testkit.Contains(t, other.Must("read", `{"path": "leak.txt"}`).String(), "[redacted secret]")
	}
}
