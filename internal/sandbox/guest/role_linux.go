package guest

import (
	"fmt"
	"os"
)

// hostStream returns the stream to the host: the standard ones, a virtual machine's serial port, or
// in a Pod the relay's connection. In a role that serves no commands, it plays that and exits.
func hostStream() (in, out *os.File) {
	var err error
	switch role := os.Args[len(os.Args)-1]; {
	case inMachine():
		in, err = boot()
	case role == AsPod:
		in, err = awaitRelay()
	case role == AsRelay:
		exit(relay())
	case role == AsFurnisher || role == AsCutter:
		exit(furnishPod(role == AsCutter))
	default:
		return standardStreams()
	}
	if err != nil {
		exit(err)
	}
	return in, in
}

func exit(err error) {
	if err == nil {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, Name+":", err)
	os.Exit(1)
}
