package clients

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"toolrail/internal/identity"
	"toolrail/internal/secret"
	"toolrail/internal/source/upstream"
	"toolrail/internal/text"
	"toolrail/internal/wire"
)

// A Setup connects one client, by one of its files.
type Setup struct {
	Client Client
	// File is the client's file, and Project the folder that it is for, if any.
	File, Project string
	// Named says that the user chose File.
	Named bool
	// Command starts Toolrail, up to its subcommand. Flags and Env go with it.
	Command string
	Flags   []string
	Env     map[string]string

	// Config is Toolrail's configuration file, and Servers what it holds.
	Config  string
	Servers map[string]upstream.Config
	State   string
	Vault   *secret.Vault
	// Store puts a secret in the vault.
	Store func(ctx context.Context, name, value string) error

	DryRun bool
	// Say is given each thing that is done, or would be. It never holds a secret.
	Say func(string)
}

func (s *Setup) say(format string, args ...any) { s.Say(fmt.Sprintf(format, args...)) }

func (s *Setup) open() (*file, entries, error) {
	f, err := open(s.File)
	if err != nil {
		return nil, nil, err
	}
	servers, err := s.Client.format.servers(f.before)
	if err != nil {
		return nil, nil, f.refuse(err)
	}
	return f, servers, nil
}

// Connect adds Toolrail to the client's file.
func (s *Setup) Connect(ctx context.Context) error {
	f, servers, err := s.open()
	if err == nil {
		err = s.addEntry(f, servers)
	}
	if err != nil {
		return err
	}
	return s.save(ctx, f)
}

func (s *Setup) addEntry(f *file, servers entries) error {
	entry := launch{Command: s.Command, Args: append([]string{"mcp", "--agent", s.Client.Name}, s.Flags...), Env: s.Env}
	if s.Client.typed {
		entry.Type = "stdio"
	}
	format := s.Client.format
	if existing := servers.Get(Entry); existing != nil {
		if was := (launch{}); wire.Decode(existing, &was) == nil && reflect.DeepEqual(was, entry) {
			s.say("%s is connected already.", s.Client.Name)
			return nil
		}
		if err := f.change(format.remove(f.after, Entry)); err != nil {
			return err
		}
	}
	s.say("Connect %s, as the agent %[1]s: %s %s", s.Client.Name, entry.Command, strings.Join(entry.Args, " "))
	return f.change(format.add(f.after, Entry, format.write(Entry, entry)))
}

func (s *Setup) save(ctx context.Context, f *file) error {
	switch {
	case f.after == f.before:
		return nil
	case s.DryRun:
		s.say("Would write %s.", f.path)
		return nil
	}
	backup, err := f.save(ctx, filepath.Join(s.State, "backups"))
	if err != nil {
		return err
	}
	if s.say("Wrote %s.", f.path); backup != "" {
		s.say("  It was as in %s", backup)
	}
	return nil
}

// Disconnect removes Toolrail from the client's file, and gives it back the servers that [Setup.Import] took.
func (s *Setup) Disconnect(ctx context.Context) error {
	f, servers, err := s.open()
	if err != nil {
		return err
	}
	taken, err := s.taken()
	if err != nil {
		return err
	}
	if servers.Get(Entry) == nil {
		s.say("%s is not connected.", s.Client.Name)
		return nil
	}
	s.say("Disconnect %s.", s.Client.Name)
	err = f.change(s.Client.format.remove(f.after, Entry))
	for _, name := range slices.Sorted(maps.Keys(taken)) {
		if servers.Get(name) == nil && err == nil {
			s.say("Give back %s. It stays in Toolrail's configuration too.", name)
			err = f.change(s.Client.format.add(f.after, name, taken[name]))
		}
	}
	if err == nil {
		err = s.save(ctx, f)
	}
	if err == nil && !s.DryRun {
		os.Remove(s.takenPath())
	}
	return err
}

// Import moves the client's servers behind Toolrail, and their keys into the vault.
func (s *Setup) Import(ctx context.Context) error {
	f, servers, err := s.open()
	if err != nil {
		return err
	}
	if f.onDisk == nil && s.Named {
		return fmt.Errorf("there is no %s", s.File)
	} else if f.onDisk == nil {
		s.say("There is no %s yet, so no server is moved. If the client keeps them elsewhere, use --file.", s.File)
		return s.Connect(ctx)
	}
	config, err := open(s.Config)
	if err != nil {
		return err
	}
	taken, err := s.taken()
	if err != nil {
		return err
	}
	secrets := map[string]string{}
	for _, server := range servers.With(Entry, nil) {
		t, known := s.place(ctx, server)
		if t.err != nil {
			s.say("Leave %s with the client: %v.", server.Name, t.err)
			continue
		}
		if s.say("Move %s behind Toolrail, as %s.", server.Name, t.name); !known {
			if err := config.change(addToConfig(config.after, t.name, t.config)); err != nil {
				return err
			}
		}
		for _, name := range slices.Sorted(maps.Keys(t.secrets)) {
			s.say("  Its key becomes the secret %s.", name)
		}
		maps.Copy(secrets, t.secrets)
		s.Servers[t.name], taken[server.Name] = t.config, s.Client.format.source(f.after, server.Name)
		if err := f.change(s.Client.format.remove(f.after, server.Name)); err != nil {
			return err
		}
	}
	if err := s.addEntry(f, servers); err != nil {
		return err
	}
	// In this order, a failure at any step leaves every server working somewhere.
	if err := s.keep(ctx, secrets, taken); err != nil {
		return err
	}
	if err := s.save(ctx, config); err != nil {
		return err
	}
	return s.save(ctx, f)
}

// place translates a server under a name that is free, or that the very same server has already.
func (s *Setup) place(ctx context.Context, server wire.Member) (t *translation, known bool) {
	base := text.Cut(safeName(server.Name), 40)
	for n, name := 2, base; ; n, name = n+1, fmt.Sprintf("%s-%d", base, n) {
		t = s.Client.translate(name, s.Project, server.Value)
		existing, known := s.Servers[name]
		fits := !known || string(wire.Encode(existing)) == string(wire.Encode(t.config))
		for key, value := range t.secrets {
			stored, err := s.Vault.Get(ctx, identity.DefaultOrg, key)
			fits = fits && (err != nil || stored == value)
		}
		if fits || t.err != nil {
			return t, known
		}
	}
}

// takenPath is where the entries that were taken from the client's file are kept, encrypted.
func (s *Setup) takenPath() string {
	return filepath.Join(s.State, "backups", safeName(s.File)+".taken")
}

func (s *Setup) taken() (map[string]string, error) {
	taken := map[string]string{}
	sealed, err := os.ReadFile(s.takenPath())
	if errors.Is(err, fs.ErrNotExist) {
		return taken, nil
	}
	if err == nil {
		sealed, err = s.Vault.Unseal(s.File, sealed)
	}
	if err == nil {
		err = wire.Decode(sealed, &taken)
	}
	return taken, err
}

func (s *Setup) keep(ctx context.Context, secrets, taken map[string]string) error {
	if s.DryRun || len(taken) == 0 {
		return nil
	}
	for name, value := range secrets {
		if err := s.Store(ctx, name, value); err != nil {
			return err
		}
	}
	sealed, err := s.Vault.Seal(s.File, wire.Encode(taken))
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(s.takenPath()), 0o700)); err != nil {
		return err
	}
	return os.WriteFile(s.takenPath(), sealed, 0o600)
}
