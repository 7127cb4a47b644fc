package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"toolrail/internal/sandbox/guest"
	"toolrail/internal/text"
	"toolrail/internal/wire"
)

const (
	// requestLimit bounds one request. kubectl's --request-timeout would keep it from finding the cluster that it runs in.
	requestLimit = 20 * time.Second
	// startLimit bounds the wait for a node, and for its pull of the image.
	startLimit = 5 * time.Minute
)

func (c Config) command(ctx context.Context, args ...string) *exec.Cmd {
	words := slices.Clone(c.Kubectl)
	if len(words) == 0 {
		words = []string{"kubectl"}
	}
	for _, option := range [][2]string{{"--kubeconfig=", c.Kubeconfig}, {"--context=", c.Context}, {"--namespace=", c.Namespace}} {
		if option[1] != "" {
			words = append(words, option[0]+option[1])
		}
	}
	cmd := exec.CommandContext(ctx, words[0], append(words[1:], args...)...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "KUBERC=off"), time.Second // A person's preferences could make a delete ask.
	return cmd
}

func (c Config) run(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	cmd, stderr := c.command(ctx, args...), new(bytes.Buffer)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, failure(args[0], stderr, cmp.Or(ctx.Err(), err))
	}
	return out, nil
}

// failure words kubectl's error by what it printed, less the log lines of its retries.
func failure(verb string, stderr *bytes.Buffer, err error) error {
	lines := slices.DeleteFunc(strings.Split(strings.TrimSpace(stderr.String()), "\n"), func(line string) bool { return strings.HasPrefix(line, "E0") || strings.HasPrefix(line, "E1") })
	return fmt.Errorf("kubectl %s: %s", verb, text.Short(cmp.Or(strings.Join(lines, " "), err.Error()), 1000))
}

func (c Config) create(ctx context.Context, name string, shape Shape, options ...string) error {
	_, err := c.run(ctx, wire.Encode(c.pod(name, shape)), append([]string{"create", "--validate=false", "--filename=-"}, options...)...)
	if err != nil && strings.Contains(err.Error(), "NET_ADMIN") { // kubectl gives a refusal only in words.
		return fmt.Errorf("%w; a Pod needs that to cut its network, so %s", err, policyAdvice)
	}
	return err
}

// Try asks whether the cluster would admit a Pod, and makes none.
func (c Config) Try(ctx context.Context) error {
	return c.create(ctx, NewName(), Shape{c.GuestImage, 1 << 30}, "--dry-run=server")
}

// Start makes a Pod, and waits until it runs. The caller deletes it, even if this fails.
func (c Config) Start(ctx context.Context, name string, shape Shape) error {
	if err := c.create(context.WithoutCancel(ctx), name, shape); err != nil { // Cut short, it might land after the delete.
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	cmd, stderr := c.command(ctx, "get", "pod", name, "--watch", "--output=json"), new(bytes.Buffer)
	cmd.Stderr = stderr
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	stop := func() { cancel(); _ = cmd.Wait() } // It watches until it is killed.
	var last state
	for states := json.NewDecoder(out); ; {
		var now state
		if states.Decode(&now) != nil {
			break
		}
		if running, err := now.verdict(); running || err != nil {
			stop()
			return err
		}
		last = now
	}
	late := ctx.Err()
	if stop(); late != nil {
		return fmt.Errorf("the Pod did not start in time (%s): %w", last.delay(), late)
	}
	return failure("get", stderr, errors.New("the watch ended before the Pod ran"))
}

// Relay returns the command whose standard streams are the guest's, in a Pod that runs.
func (c Config) Relay(name string) *exec.Cmd {
	return c.command(context.Background(), "exec", "--stdin", "--container="+container, name, "--", guestPath, guest.AsRelay)
}

// Delete removes Pods, without waiting for them to go.
func (c Config) Delete(ctx context.Context, names ...string) error {
	_, err := c.run(ctx, nil, append([]string{"delete", "pod", "--ignore-not-found", "--wait=false"}, names...)...)
	return err
}

// Sweep removes the Pods that any Toolrail left behind in the namespace. Those that run end by themselves.
func (c Config) Sweep(ctx context.Context) error {
	out, err := c.run(ctx, nil, "get", "pods", "--selector="+label+"="+labelValue, "--field-selector=status.phase!=Running", "--output=json")
	var list struct{ Items []state }
	if err := cmp.Or(err, json.Unmarshal(out, &list)); err != nil {
		return err
	}
	var names []string
	for _, pod := range list.Items {
		if pod.abandoned(time.Now()) {
			names = append(names, pod.Metadata.Name)
		}
	}
	if names == nil {
		return nil
	}
	return c.Delete(ctx, names...)
}
