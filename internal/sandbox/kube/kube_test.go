package kube

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// The backend itself is tested on a real cluster, by .ci/kubernetes.

func TestCheck(t *testing.T) {
	for want, c := range map[string]Config{
		"needs guestImage": {Namespace: "n"},
		"from 0 to 16":     {GuestImage: "g", Warm: new(-1)},
		"500m":             {GuestImage: "g", CPU: "0"},
		"8Gi":              {GuestImage: "g", Disk: "8GB"},
		"Toolrail's":       {GuestImage: "g", Labels: map[string]string{label: "mine"}},
		"policy":           {GuestImage: "g", Network: "open"},
		"<nil>":            {GuestImage: "g", Warm: new(0), CPU: "0.5", Disk: "500Mi", Network: "policy"},
	} {
		if got := fmt.Sprint(c.Check("kube")); !strings.Contains(got, want) {
			t.Errorf("%+v: got %s, want %s", c, got, want)
		}
	}
}

func TestStates(t *testing.T) {
	made := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		status, verdict string
		// soon and late say whether a sweep takes it after a minute, and after an hour.
		soon, late bool
	}{
		{`{"phase": "Running"}`, "true <nil>", false, false},
		{`{"phase": "Unknown"}`, "false <nil>", false, false},
		{`{"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "PodInitializing"}}}]}`, "false <nil>", false, true},
		{`{"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull", "message": "denied"}}}]}`, "false denied", false, true},
		{`{"phase": "Failed", "reason": "Evicted", "message": "low on disk"}`, "false the Pod ended as it started: low on disk", true, true},
		{`{"phase": "Failed", "initContainerStatuses": [{"state": {"terminated": {"exitCode": 1, "message": "the Pod's network could not be cut\n"}}}]}`,
			"false the Pod's network could not be cut; " + policyAdvice, true, true},
	} {
		var s state
		if err := json.Unmarshal([]byte(`{"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"}, "status": `+c.status+`}`), &s); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.verdict()); got != c.verdict || s.abandoned(made.Add(time.Minute)) != c.soon || s.abandoned(made.Add(time.Hour)) != c.late {
			t.Errorf("%s: got %q, or the wrong sweep", c.status, got)
		}
	}
}
