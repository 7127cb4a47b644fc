package backup_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"filippo.io/age"

	"toolrail/internal/backup"
	"toolrail/internal/testkit"
	"toolrail/tool"
)

const asking = "policy: {global: {rules: [{filePath: asked, action: ask}]}}\n"

func take(t *testing.T, r *testkit.Rig) (made backup.Info, content []byte) {
	testkit.Check(t, r.Operate(t.Context(), "backups.create", nil, &made))
	content, err := os.ReadFile(made.Path)
	testkit.Check(t, err)
	return made, content
}

func TestABackupUnderLoadIsRestoredElsewhere(t *testing.T) {
	testkit.OnlySQLite(t)
	key, _ := age.GenerateHybridIdentity()
	r := testkit.New(t, fmt.Sprintf("backup: {recipients: [%s]}", key.Recipient()))
	token, other := r.Token("bot", tool.Agent), testkit.Open(t, r.Options)
	files := []string{"/feature/deep/file", "-work/copy/Cargo.lock"}
	for _, name := range files {
		testkit.Check(t, os.MkdirAll(filepath.Dir(r.Options.Home+name), 0o755))
		testkit.Check(t, os.WriteFile(r.Options.Home+name, []byte(name), 0o755))
	}
	testkit.Check(t, os.Symlink("Cargo.lock", r.Options.Home+"-work/copy/link"))
	var stored atomic.Int64
	var stop atomic.Bool
	var load sync.WaitGroup
	load.Go(func() {
		for i := int64(0); !stop.Load(); i++ {
			if err := other.Operate(t.Context(), "secrets.set", map[string]string{"name": fmt.Sprint("s", i), "value": fmt.Sprint("the-value-", i)}, nil); err != nil {
				t.Error(err)
			}
			stored.Add(1)
		}
	})
	load.Go(func() {
		for !stop.Load() {
			if _, err := r.Call("write", `{"path":"busy","content":"x"}`); err != nil {
				t.Error(err)
			}
		}
	})
	testkit.Eventually(t, "load", func() bool { return stored.Load() > 20 })
	before := stored.Load()
	_, content := take(t, r)
	stop.Store(true)
	load.Wait()

	opts := testkit.Options(t, "")
	_, err := backup.Restore(t.Context(), bytes.NewReader(content), opts.Home, backup.RestoreOptions{
		KeepTokens: true, Identities: func() ([]age.Identity, error) { return []age.Identity{key}, nil },
	})
	testkit.Check(t, err)
	restored := testkit.Open(t, opts)
	for i := range before {
		if value, err := restored.Vault.Get(t.Context(), "default", fmt.Sprint("s", i)); value != fmt.Sprint("the-value-", i) {
			t.Fatalf("secret %d is %q: %v", i, value, err)
		}
	}
	for _, name := range files {
		if got, err := os.ReadFile(opts.Home + name); string(got) != name {
			t.Errorf("%s holds %q: %v", name, got, err)
		}
	}
	if target, _ := os.Readlink(opts.Home + "-work/copy/link"); target != "Cargo.lock" {
		t.Errorf("the link leads to %q", target)
	}
	_, err = restored.Tokens.Authenticate(t.Context(), token)
	testkit.Check(t, err)
	report, err := restored.Gate.Audit.Verify(t.Context())
	if n := int64(len(restored.Records())); err != nil || n < before {
		t.Errorf("the audit has %d records of at least %d: %+v, %v", n, before, report, err)
	}
}

func TestARestoreRevivesNothing(t *testing.T) {
	testkit.OnlySQLite(t)
	r := testkit.New(t, asking)
	const call = `{"path":"asked","content":"x"}`
	kept, revoked := r.Token("kept", tool.Agent), r.Token("revoked", tool.Agent)
	r.Approve(r.Refused(tool.CodeApprovalRequired, "write", call).ApprovalID, false)
	_, content := take(t, r)
	r.Must("write", call)
	testkit.Check(t, r.Tokens.Revoke(t.Context(), "default", "revoked"))
	replace := backup.RestoreOptions{Replace: true}
	if _, err := backup.Restore(t.Context(), bytes.NewReader(content), r.Options.Home, replace); tool.CodeOf(err) != tool.CodeConflict {
		t.Fatalf("a state in use was replaced: %v", err)
	}
	testkit.Check(t, r.Close())
	elsewhere := r.Options
	elsewhere.Home = filepath.Join(t.TempDir(), "state")
	for _, home := range []string{r.Options.Home, elsewhere.Home} {
		_, err := backup.Restore(t.Context(), bytes.NewReader(content), home, replace)
		testkit.Check(t, err)
		elsewhere.Home = home
		restored := testkit.Open(t, elsewhere)
		restored.Refused(tool.CodeApprovalRequired, "write", call)
		for token, works := range map[string]bool{revoked: false, kept: home == r.Options.Home} {
			if caller, err := restored.Tokens.Authenticate(t.Context(), token); (err == nil) != works {
				t.Errorf("in %s a token gave %v, %v", home, caller, err)
			}
		}
	}
}

func TestAFailedRestoreLeavesWhatWasThere(t *testing.T) {
	testkit.OnlySQLite(t)
	r := testkit.New(t, "")
	_, content := take(t, r)
	token := r.Token("later", tool.Agent)
	testkit.Check(t, r.Close())
	archive := func(names ...string) []byte {
		var b bytes.Buffer
		packed := gzip.NewWriter(&b)
		w := tar.NewWriter(packed)
		for _, name := range names {
			testkit.Check(t, w.WriteHeader(&tar.Header{Name: name}))
		}
		w.Close()
		packed.Close()
		return b.Bytes()
	}
	flipped := bytes.Clone(content)
	flipped[len(flipped)-6] ^= 1
	for name, bad := range map[string][]byte{
		"cut": content[:len(content)/2], "flipped": flipped, "empty": nil, "foreign": archive("a"),
		"escaping": archive("state/toolrail.db", "state/../../../out"), "hollow": archive("state/toolrail.db"),
	} {
		if _, err := backup.Restore(t.Context(), bytes.NewReader(bad), r.Options.Home, backup.RestoreOptions{Replace: true}); err == nil {
			t.Errorf("the %s backup was restored", name)
		}
	}
	if _, err := backup.Restore(t.Context(), bytes.NewReader(content), r.Options.Home, backup.RestoreOptions{}); err == nil {
		t.Error("a state was replaced unasked")
	}
	_, err := testkit.Open(t, r.Options).Tokens.Authenticate(t.Context(), token)
	testkit.Check(t, err)
}

func TestAgentsAskForABackupAndCannotReadIt(t *testing.T) {
	testkit.OnlySQLite(t)
	opts := testkit.Options(t, "backup: {keep: 1}")
	opts.Home = filepath.Join(opts.Workspace, "state")
	r := testkit.Open(t, opts)
	first, _ := take(t, r)
	testkit.Contains(t, r.Must("backup", `{"action":"list"}`).String(), first.Path)
	r.Refused(tool.CodeDenied, "read", map[string]string{"path": first.Path})
	r.Approve(r.Refused(tool.CodeApprovalRequired, "backup", `{"action":"create"}`).ApprovalID, false)
	r.Must("backup", `{"action":"create"}`)
	if left, _ := filepath.Glob(filepath.Join(opts.Home, "backups", "*")); len(left) != 1 || left[0] == first.Path {
		t.Errorf("left %v", left)
	}
	r.Caller.Org = "rival"
	r.Refused(tool.CodeDenied, "backup", `{"action":"list"}`)
}

func TestOpenWorkGoesOnInTheRestoredCopy(t *testing.T) {
	testkit.OnlySQLite(t)
	r := testkit.New(t, "")
	r.Write("file", "old")
	var opened struct {
		ID string `json:"wih_id"`
	}
	testkit.Check(t, r.Must("wih", `{"action":"open","title":"work"}`).Decode(&opened))
	r.Must("write", `{"path":"added","content":"at the backup"}`)
	_, content := take(t, r)
	r.Must("write", `{"path":"later","content":"x"}`)
	opts := r.Options
	opts.Home = filepath.Join(t.TempDir(), "state")
	_, err := backup.Restore(t.Context(), bytes.NewReader(content), opts.Home, backup.RestoreOptions{})
	testkit.Check(t, err)
	restored := testkit.Open(t, opts)
	testkit.Contains(t, restored.Must("read", `{"path":"added"}`).String(), "at the backup")
	restored.Refused(tool.CodeNotFound, "read", `{"path":"later"}`)
	testkit.Contains(t, restored.Must("wih", map[string]string{"action": "show", "wih_id": opened.ID}).String(), "added")

	_, err = r.DB.ExecContext(t.Context(), `UPDATE wihs SET status = 'landing'`)
	testkit.Check(t, err)
	if err := r.Operate(t.Context(), "backups.create", nil, nil); tool.CodeOf(err) != tool.CodeConflict {
		t.Errorf("a backup during a landing gave %v", err)
	}
}

func TestARestoreBringsBackWhatAgentsStored(t *testing.T) {
	testkit.OnlySQLite(t)
	r := testkit.New(t, "")
	r.Write("handbook/leave.md", "Leave is 30 days")
	r.Must("memory_store", `{"fact":"Billing uses PostgreSQL"}`)
	r.Must("knowledge_ingest", `{"path":"handbook","collection":"hr"}`)
	r.Must("tasks", `{"action":"add","title":"Write the guide"}`)
	_, content := take(t, r)
	opts := testkit.Options(t, "")
	_, err := backup.Restore(t.Context(), bytes.NewReader(content), opts.Home, backup.RestoreOptions{})
	testkit.Check(t, err)
	restored := testkit.Open(t, opts)
	testkit.Contains(t, restored.Must("memory_recall", `{"query":"billing"}`).String(), "Billing uses PostgreSQL")
	testkit.Contains(t, restored.Must("knowledge_search", `{"query":"leave"}`).String(), "Leave is 30 days")
	testkit.Contains(t, restored.Must("tasks", `{"action":"search","query":"guide"}`).String(), "Write the guide")
}

func TestOddNamesDoNotSpoilABackup(t *testing.T) {
	testkit.OnlySQLite(t)
	r := testkit.New(t, "")
	names := []string{"-work/copy/lost+found/kept"}
	if runtime.GOOS == "linux" { // Others refuse such names.
		names = append(names, "-work/copy/caf\xe9.txt", "-work/copy/\xe9t\xe9/file")
	}
	for _, name := range append(names, "/lost+found/1", "-work/lost+found/1") { // As on a volume of its own.
		testkit.Check(t, os.MkdirAll(filepath.Dir(r.Options.Home+name), 0o755))
		testkit.Check(t, os.WriteFile(r.Options.Home+name, []byte(name), 0o644))
	}
	_, content := take(t, r)
	home := filepath.Join(t.TempDir(), "state")
	_, err := backup.Restore(t.Context(), bytes.NewReader(content), home, backup.RestoreOptions{})
	testkit.Check(t, err)
	for _, name := range names {
		if got, err := os.ReadFile(home + name); string(got) != name {
			t.Errorf("%q holds %q: %v", name, got, err)
		}
	}
}

func TestARestoreMovesNoFileUnasked(t *testing.T) {
	testkit.OnlySQLite(t)
	_, content := take(t, testkit.New(t, ""))
	home := t.TempDir()
	testkit.Check(t, os.WriteFile(filepath.Join(home, "notes"), nil, 0o644))
	if _, err := backup.Restore(t.Context(), bytes.NewReader(content), home, backup.RestoreOptions{}); tool.CodeOf(err) != tool.CodeConflict {
		t.Fatalf("a restore over other files gave %v", err)
	}
	done, err := backup.Restore(t.Context(), bytes.NewReader(content), home, backup.RestoreOptions{Replace: true})
	testkit.Check(t, err)
	_, err = os.Stat(filepath.Join(done.Replaced, "notes"))
	testkit.Check(t, err)
}
