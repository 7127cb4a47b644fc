package rest_test

import (
	"net/http"
	"testing"

	"toolrail/internal/audit"
	"toolrail/internal/testkit"
	"toolrail/tool"
)

func TestALowRoleHasItsOwnCodeAndIsRecordedAsDenied(t *testing.T) {
	r := testkit.New(t, "")
	status, body, _ := r.HTTP(r.Token("bot", tool.Agent), "GET /api/v1/admin/server-tools", nil)
	testkit.Contains(t, body, `"code":"insufficient_role"`)
	records := r.Records()
	if last := records[len(records)-1]; status != http.StatusForbidden || last.Outcome != audit.Denied {
		t.Errorf("got %d, recorded as %s", status, last.Outcome)
	}
}
