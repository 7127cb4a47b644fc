// Package guest is the program that runs inside a sandbox, and the protocol
// by which Toolrail talks to it over one held byte stream.
//
// The guest is the host's own binary, entered from this package's init. Go runs
// that before the costly initialisers of other packages only while this one
// imports nothing but the plainest of the standard library: keep net out.
package guest

import "time"

// Name is the argv[0] that makes a binary run as the guest.
const Name = "toolrail-guest"

const (
	// AsInit is the last argument of a guest that is a virtual machine's first process.
	AsInit = "as-init"
	// ModulesDir holds the kernel modules that it then loads.
	ModulesDir = "/modules"
	// KitDir holds the guest in a world that has none of the host's programs.
	KitDir = "/.toolrail"
)

// The last argument of the guest in each of its roles in a Pod.
const (
	AsFurnisher = "as-furnisher" // copies itself to KitDir
	AsCutter    = "as-cutter"    // does that, and takes the Pod's network down
	AsPod       = "as-pod"       // serves one relay
	AsRelay     = "as-relay"     // carries the host's stream to that
)

// Silence is how long a Pod lasts without a word from the host.
const Silence = time.Minute

// CutFailed is in the error of a Pod whose network stayed up.
const CutFailed = "the Pod's network could not be cut"

// A Request opens a stream. At most one field is set; with none, the reply
// only says whether any process is running.
type Request struct {
	// Hello can come at any time, and is answered with [Reply.Env].
	Hello bool `json:",omitempty"`
	// Setup comes before any other, and once.
	Setup  *Setup  `json:",omitempty"`
	Resume *Resume `json:",omitempty"`
	Exec   *Exec   `json:",omitempty"`
	Masks  []Mask  `json:",omitempty"`
	// Files are written, by absolute path.
	Files map[string]string `json:",omitempty"`
	// Dial joins the stream to a loopback port in the sandbox.
	Dial int `json:",omitempty"`
	// Accepted is the guest's only request: a program has connected to the
	// listener of this name.
	Accepted string `json:",omitempty"`
}

// A Level is a way to confine commands.
type Level string

// The levels.
const (
	Namespaces Level = "namespaces" // the guest builds its own world
	Bubblewrap Level = "bubblewrap" // bwrap has built it
	Landlock   Level = "landlock"   // the host's world, with access rules
	Seatbelt   Level = "seatbelt"   // the same on macOS
	Container  Level = "container"  // an engine, a cluster or a virtual machine has built it
	None       Level = "none"
)

// Isolated reports whether the level has its own mounts, processes and network.
func (l Level) Isolated() bool { return l == Namespaces || l == Bubblewrap || l == Container }

// Setup describes the sandbox.
type Setup struct {
	Level Level
	// Root, if set, is a folder that is the whole world, under a layer in memory that takes the writes.
	Root string
	// Folders are made if they are missing.
	Folders []string
	// Mounts come parents first.
	Mounts []Mount
	// Listen lists loopback listeners, whose connections go to the host.
	Listen []Listener
	// Memory, in bytes, and Processes cap all commands together.
	Memory    int64
	Processes int
}

// Resume goes to a virtual machine before it is saved and after it is restored.
// It ends every other stream, and is answered like [Setup].
type Resume struct {
	// Now is in Unix nanoseconds. Seed keeps two restores from drawing the same random numbers.
	Now  int64
	Seed [32]byte
}

// A Mount makes something visible at Path: a host's Source, a symbolic Link,
// or with neither an empty folder in memory.
type Mount struct {
	Path, Source, Link string
	Write              bool
}

// A Listener takes a free port if Port is 0.
type Listener struct {
	Name string
	Port int
}

// A Mask takes access away from a path that exists.
type Mask struct {
	Path string
	Mode MaskMode
}

// A MaskMode says what a mask leaves.
type MaskMode int

// The mask modes.
const (
	Pinned   MaskMode = iota // a folder that can be written but not moved
	ReadOnly                 // can be read
	Hidden                   // can be neither read nor written
)

// Exec runs a command in a session of its own. The stream carries its input
// and output, and then a [Reply] as soon as its first process has ended.
type Exec struct {
	Args, Env []string
	Dir       string
	// Stdin gives it the stream's data, in place of no input.
	Stdin bool
	// Files are put, by name, in the new folder Scratch for as long as it runs.
	Scratch string
	Files   map[string]string
}

// ReportFD is a descriptor of each command. What it writes there is [Reply.Report].
const ReportFD = 19

// A Reply answers a request.
type Reply struct {
	Error string `json:",omitempty"`
	// Busy says that some process is running in the sandbox.
	Busy bool `json:",omitempty"`

	// Ports gives each listener's port, and Landlock the kernel's version of it.
	Ports    map[string]int `json:",omitempty"`
	Landlock int            `json:",omitempty"`

	// Env is the environment of a Pod's image.
	Env []string `json:",omitempty"`

	// NoDir says that a command was not started, for want of its folder.
	NoDir bool `json:",omitempty"`
	// Code is a command's exit code, or 128 and the signal that ended it.
	Code int `json:",omitempty"`
	// Exceeded names the cap that it was ended for: memory or processes.
	Exceeded string `json:",omitempty"`
	Report   string `json:",omitempty"`
}
