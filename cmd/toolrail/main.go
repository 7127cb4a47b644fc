// Command toolrail gives an AI agent its tools, and governs every call.
package main

import (
	"os"
	"runtime/debug"
	"time"

	"toolrail/internal/cli"
)

func main() {
	// Collecting is a sixth of a short command's time. A process that stays gives the room back.
	usual := debug.SetGCPercent(400)
	time.AfterFunc(time.Second, func() {
		debug.SetGCPercent(usual)
		debug.FreeOSMemory()
	})
	os.Exit(cli.Main())
}
