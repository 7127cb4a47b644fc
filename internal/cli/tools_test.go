package cli_test

import (
	"strings"
	"testing"

	"toolrail/internal/testkit"
)

func TestToolsAreListedByName(t *testing.T) {
	listed := operator{t, testkit.Options(t, "")}.run(0, "tools list")
	if bash, read, write := strings.Index(listed, "\nbash "), strings.Index(listed, "\nread "), strings.Index(listed, "\nwrite "); bash < 0 || bash > read || read > write {
		t.Errorf("got %s", listed)
	}
}
