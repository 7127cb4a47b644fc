// Package kube makes and removes the Pods that sandboxes run in, by way of kubectl.
package kube

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"regexp"

	"toolrail/internal/conf"
)

// Config is the sandbox.kube section.
type Config struct {
	// GuestImage has this release's toolrail-guest on its PATH, as Toolrail's own image does. Setting it turns the backend on.
	GuestImage string `yaml:"guestImage"`
	// Images lists those that sandboxes may use without their having been added, by the names that nodes pull.
	Images []string `yaml:"images"`
	// Kubectl is the command, with its options. Default kubectl.
	Kubectl []string `yaml:"kubectl"`
	// Kubeconfig, Context and Namespace are kubectl's own unless set.
	Kubeconfig string `yaml:"kubeconfig"`
	Context    string `yaml:"context"`
	Namespace  string `yaml:"namespace"`
	// Warm is how many Pods are kept ready for each image and memory cap in use. Default 2.
	Warm *int `yaml:"warm"`
	// Network is cut, by which each Pod takes its own interfaces down, or policy, which leaves that to your NetworkPolicy. Default cut.
	Network string `yaml:"network"`
	// CPU is each Pod's limit, as Kubernetes writes it. Default 1.
	CPU string `yaml:"cpu"`
	// Disk is each Pod's limit of ephemeral storage, as Kubernetes writes it. Default 8Gi.
	Disk string `yaml:"disk"`
	// Requests is what the scheduler sets aside for each Pod. Default cpu 50m, memory 64Mi and ephemeral-storage 64Mi.
	Requests map[string]string `yaml:"requests"`
	// RuntimeClassName, NodeSelector, Labels and PullSecrets go in each Pod.
	RuntimeClassName string            `yaml:"runtimeClassName"`
	NodeSelector     map[string]string `yaml:"nodeSelector"`
	Labels           map[string]string `yaml:"labels"`
	PullSecrets      []string          `yaml:"imagePullSecrets"`
}

const maxWarm = 16

// Ready is how many Pods of one shape are kept ready.
func (c Config) Ready() int {
	if c.Warm == nil {
		return 2
	}
	return *c.Warm
}

// Kubeconfigs returns those that the section or $KUBECONFIG names, given the folder of its file.
// They hold the cluster's credentials, and can name programs for kubectl to run.
func (c Config) Kubeconfigs(dir string) (paths []string) {
	switch {
	case c.GuestImage == "":
		return nil
	case c.Kubeconfig != "":
		return []string{conf.Locate(dir, c.Kubeconfig)}
	}
	for _, path := range filepath.SplitList(os.Getenv("KUBECONFIG")) {
		if whole, err := filepath.Abs(path); err == nil && path != "" {
			paths = append(paths, whole)
		}
	}
	return paths
}

// Check finds the faults in the section that is at path in the file. The cluster judges names and labels.
func (c Config) Check(path string) error {
	switch {
	case reflect.ValueOf(c).IsZero():
		return nil
	case c.GuestImage == "":
		return conf.Errorf(path, "needs guestImage, an image that holds toolrail-guest; deploy/Dockerfile makes one")
	case c.Ready() < 0 || c.Ready() > maxWarm:
		return conf.Errorf(path+".warm", "must be from 0 to %d", maxWarm)
	case c.Labels[label] != "":
		return conf.Errorf(path+".labels", "%s is Toolrail's to set", label)
	case c.CPU != "" && !regexp.MustCompile(`^([1-9]\d*m?|\d*\.\d*[1-9]\d*|[1-9]\d*\.0+)$`).MatchString(c.CPU):
		return conf.Errorf(path+".cpu", "write it as in 2, 0.5 or 500m")
	case c.Disk != "" && !regexp.MustCompile(`^\d+(\.\d+)?[MGT]i?$`).MatchString(c.Disk):
		return conf.Errorf(path+".disk", "write it as in 500Mi or 8Gi")
	}
	return conf.OneOf(path+".network", cmp.Or(c.Network, "cut"), "cut", "policy")
}
