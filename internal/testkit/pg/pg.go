// Package pg runs a real PostgreSQL server for tests, on loopback and in a folder of its own.
package pg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"toolrail/internal/proc"
)

// ErrMissing says that PostgreSQL is not installed.
var ErrMissing = errors.New("PostgreSQL's initdb is neither on PATH nor under /usr/lib/postgresql")

// A Server is a running PostgreSQL.
type Server struct {
	// URL is its database's, and ends in a query that more can be added to.
	URL string

	programs, dir string
	options       []string
	process       *proc.Process
	pid           int
}

// New starts a server with some settings, such as "fsync=off".
func New(settings ...string) (s *Server, err error) {
	debians, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // The pattern is sound.
	initdb, err := exec.LookPath("initdb")
	if err != nil && debians == nil {
		return nil, ErrMissing
	} else if err != nil {
		initdb = slices.Max(debians)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := free.Addr().(*net.TCPAddr).Port
	s = &Server{URL: fmt.Sprintf("postgres://toolrail:%s@127.0.0.1:%d/postgres?sslmode=disable", Password, port), programs: filepath.Dir(initdb)}
	if s.dir, err = os.MkdirTemp("", "toolrail-pg-"); err != nil {
		return nil, err
	}
	s.options = []string{"-D", "data", "-k", "", "-h", "127.0.0.1", "-p", fmt.Sprint(port)}
	for _, setting := range settings {
		s.options = append(s.options, "-c", setting)
	}
	err = errors.Join(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o644), handOver(s.dir))
	// A locale of people's, since that is what sorts unlike SQLite.
	out, failed := s.command("initdb", "-D", "data", "-U", "toolrail", "--pwfile", "password", "-A", "md5", "-E", "UTF8", "--no-sync",
		"--locale", "C", "--locale-provider", "icu", "--icu-locale", "en-US").CombinedOutput()
	if err := errors.Join(err, failed, free.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("initdb: %w\n%s", err, out), s.Close())
	}
	if err := s.Start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Password is that of every server.
const Password = "not-for-agents-7f3a"

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, unprivileged()
	return cmd
}

// Start starts a server that was stopped, and waits until it answers.
func (s *Server) Start() (err error) {
	var log bytes.Buffer
	cmd := s.command("postgres", append(s.options, "-c", "log_min_messages=fatal")...)
	cmd.Stderr, cmd.WaitDelay = &log, time.Second
	if s.process, err = proc.Start(cmd); err != nil {
		return err
	}
	for s.pid = cmd.Process.Pid; ; {
		if conn, err := pgconn.Connect(context.Background(), s.URL); err == nil {
			return conn.Close(context.Background())
		}
		select {
		case <-s.process.Done():
			return fmt.Errorf("postgres: %w\n%s", s.process.Err(), &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop ends the server as a crash would: at once, and leaving it to recover at its next start.
func (s *Server) Stop() {
	if s.process != nil {
		quit(s.pid)
		<-s.process.Done()
		s.process = nil
	}
}

// Close stops the server and removes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}
