package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"toolrail/internal/sandbox/guest"
)

// A state is what is read of a Pod.
type state struct {
	Metadata struct {
		Name              string
		CreationTimestamp time.Time
		DeletionTimestamp *time.Time
	}
	Status struct {
		cause
		Phase                                    string
		Conditions                               []cause
		InitContainerStatuses, ContainerStatuses []struct {
			State struct {
				Waiting    cause
				Terminated struct {
					cause
					ExitCode int
				}
			}
		}
	}
}

type cause struct{ Reason, Message string }

func (c cause) String() string { return cmp.Or(strings.TrimSpace(c.Message), c.Reason) }

const policyAdvice = "set sandbox.kube.network to policy if a NetworkPolicy there denies all traffic"

// hopeless lists the kubelet's reasons for a wait that is not worth sitting out.
var hopeless = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable",
	"SignatureValidationFailed", "CreateContainerConfigError", "CreateContainerError", "RunContainerError",
}

// verdict says whether the Pod runs, or why it never will. With neither, it is on its way.
func (s state) verdict() (running bool, err error) {
	for _, c := range slices.Concat(s.Status.InitContainerStatuses, s.Status.ContainerStatuses) {
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case waiting.Reason == "ErrImageNeverPull":
			return false, fmt.Errorf("%v; the image was added from no registry, so load it on every node, or push it and add it by that name", waiting)
		case slices.Contains(hopeless, waiting.Reason):
			return false, errors.New(waiting.String())
		case strings.Contains(ended.Message, guest.CutFailed):
			return false, fmt.Errorf("%v; %s", ended.cause, policyAdvice)
		case ended.ExitCode != 0:
			return false, fmt.Errorf("a container of the Pod exited %d: %v", ended.ExitCode, ended.cause)
		}
	}
	switch {
	case s.Metadata.DeletionTimestamp != nil:
		return false, errors.New("the Pod was deleted as it started")
	case s.finished():
		return false, fmt.Errorf("the Pod ended as it started: %s", cmp.Or(s.Status.String(), s.Status.Phase))
	}
	return s.Status.Phase == "Running", nil
}

func (s state) finished() bool { return s.Status.Phase == "Succeeded" || s.Status.Phase == "Failed" }

// delay says what a Pod waits for.
func (s state) delay() string {
	for _, c := range s.Status.Conditions {
		if c.Reason == "Unschedulable" {
			return c.String()
		}
	}
	return "kubectl get events may say why"
}

// abandoned reports whether the Pod has ended, or has waited so long that whoever made it has given up.
func (s state) abandoned(now time.Time) bool {
	return s.finished() || s.Status.Phase == "Pending" && now.Sub(s.Metadata.CreationTimestamp) > 2*startLimit
}
