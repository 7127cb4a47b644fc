package main

import (
	"fmt"
	"path/filepath"
	"time"

	"toolrail/bench/internal/child"
)

// pods measures a script in a Pod, with and without the pool, on kubectl's current cluster.
func pods(dir, image string) {
	var t child.Table
	var steps []func()
	for name, warm := range map[string]int{"toolrail, a warm Pod": 1, "toolrail, a cold Pod": 0} {
		own := filepath.Join(dir, fmt.Sprint(warm))
		child.Write(filepath.Join(own, "toolrail.yaml"), fmt.Sprintf("sandbox: {scripts: {image: %q}, kube: {guestImage: %[1]q, images: [%[1]q], warm: %d}}", image, warm))
		p := child.Toolrail(*binary, own, dir)
		defer p.Stop()
		call := func() { p.Call("code_execution", `{"language":"bash","code":"echo ran"}`, "ran") }
		call()
		steps = append(steps, func() { t.Time(name, call) })
	}
	steps = append(steps, func() {
		name := fmt.Sprint("bench-", time.Now().UnixNano())
		t.Time("kubectl run", func() {
			output(nil, "kubectl", "run", name, "--attach", "--restart=Never", "--image-pull-policy=IfNotPresent", "--image="+image, "--command", "--", "echo", "ran")
		})
		output(nil, "kubectl", "delete", "pod", name)
	})
	for range *rounds {
		for _, step := range steps {
			time.Sleep(5 * pause) // For the node to clear the last away, and the pool to fill.
			step()
		}
	}
	t.Print("a script in a Pod")
}
