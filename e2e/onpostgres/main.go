// Command onpostgres runs `go test`, with its arguments, so that every state is on a PostgreSQL server and not in SQLite.
package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"

	"toolrail/internal/testkit/pg"
)

func main() {
	server, err := pg.New("fsync=off", "max_connections=400", "max_locks_per_transaction=256")
	if err != nil {
		log.Fatal(err)
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // The tests hear it too, and the server is then removed.
	test := exec.Command("go", append([]string{"test"}, os.Args[1:]...)...)
	test.Stdout, test.Stderr = os.Stdout, os.Stderr
	// By the environment, so that it also reaches what the tests build.
	test.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -ldflags=-X=toolrail/internal/store.TestServer="+server.URL)
	if err := errors.Join(test.Run(), server.Close()); err != nil {
		log.Fatal(err)
	}
}
