package kube

import (
	"cmp"
	"crypto/rand"
	"maps"
	"strconv"
	"strings"
	"time"

	"toolrail/internal/sandbox/guest"
)

const (
	// label and labelValue mark the Pods that any Toolrail may sweep up.
	label, labelValue = "app.kubernetes.io/name", "toolrail-sandbox"
	// lifespan is a cloud sandbox's longest life, and then some for its wait in the pool.
	lifespan  = 25 * time.Hour
	container = "sandbox"
	guestPath = guest.KitDir + "/" + guest.Name
)

// A Shape is all that tells one unused Pod from another.
type Shape struct {
	// Image is a name that nodes pull, or the ID of one that they hold.
	Image string
	// Memory is the limit, in bytes.
	Memory int64
}

// NewName returns a name for a Pod.
func NewName() string { return labelValue + "-" + strings.ToLower(rand.Text()[:12]) }

type object = map[string]any

// pod returns the manifest. Nothing of a caller's is in it: variables and commands go over the stream.
func (c Config) pod(name string, shape Shape) object {
	labels := map[string]string{}
	maps.Copy(labels, c.Labels)
	labels[label] = labelValue
	var secrets []object
	for _, secret := range c.PullSecrets {
		secrets = append(secrets, object{"name": secret})
	}
	furnish := c.container("guest", Shape{c.GuestImage, shape.Memory}, []string{guest.Name, guest.AsCutter}, "NET_ADMIN")
	if c.Network == "policy" {
		furnish = c.container("guest", Shape{c.GuestImage, shape.Memory}, []string{guest.Name, guest.AsFurnisher})
	}
	furnish["volumeMounts"] = []object{{"name": "guest", "mountPath": guest.KitDir}}
	// SETUID is for the relay. The guest takes it from commands.
	sandbox := c.container(container, shape, []string{guestPath, guest.AsPod}, "CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID")
	sandbox["volumeMounts"] = []object{{"name": "guest", "mountPath": guest.KitDir, "readOnly": true}}
	spec := object{
		"initContainers": []object{furnish}, "containers": []object{sandbox}, "volumes": []object{{"name": "guest", "emptyDir": object{}}},
		"restartPolicy": "Never", "activeDeadlineSeconds": lifespan.Seconds(), "terminationGracePeriodSeconds": 1,
		"automountServiceAccountToken": false, "enableServiceLinks": false,
		"dnsPolicy": "None", "dnsConfig": object{"nameservers": []string{"127.0.0.1"}},
		"securityContext": object{"runAsUser": 0, "runAsGroup": 0, "seccompProfile": object{"type": "RuntimeDefault"}},
		"nodeSelector":    c.NodeSelector, "imagePullSecrets": secrets,
	}
	if c.RuntimeClassName != "" {
		spec["runtimeClassName"] = c.RuntimeClassName
	}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": object{"name": name, "labels": labels}, "spec": spec}
}

func (c Config) container(name string, shape Shape, command []string, capabilities ...string) object {
	requests := map[string]string{"cpu": "50m", "memory": "64Mi", "ephemeral-storage": "64Mi"}
	maps.Copy(requests, c.Requests)
	pull := "IfNotPresent"
	if strings.HasPrefix(shape.Image, "sha256:") { // As a name, that would be somebody else's image in the default registry.
		pull = "Never"
	}
	return object{
		"name": name, "image": shape.Image, "imagePullPolicy": pull, "command": command,
		"env": []object{{"name": "GOMAXPROCS", "value": "2"}}, "terminationMessagePolicy": "FallbackToLogsOnError",
		"securityContext": object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}, "add": capabilities}},
		"resources": object{"requests": requests, "limits": object{
			"cpu": cmp.Or(c.CPU, "1"), "memory": strconv.FormatInt(shape.Memory, 10), "ephemeral-storage": cmp.Or(c.Disk, "8Gi"),
		}},
	}
}
