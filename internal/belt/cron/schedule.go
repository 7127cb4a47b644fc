package cron

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // For a machine without a zone database.

	parser "github.com/netresearch/go-cron"

	"toolrail/tool"
)

// A Schedule says when a job runs.
type Schedule struct {
	Kind   string `json:"kind" enum:"at,every,cron"`
	At     string `json:"at,omitzero" jsonschema:"Such as 2030-01-31T09:00:00; in tz unless it has an offset"`
	Every  int64  `json:"everyMs,omitzero" min:"1000" max:"315360000000"`
	Anchor int64  `json:"anchorMs,omitzero" min:"0" max:"253402300799000" jsonschema:"Epoch ms that the intervals count from; by default now"`
	Expr   string `json:"expr,omitzero" max:"200" jsonschema:"Five fields, such as 30 9 * * 1-5"`
	Zone   string `json:"tz,omitzero" max:"64" jsonschema:"Such as Europe/Paris; by default UTC"`
}

// check refuses a field of another kind, which its writer would expect to count.
func (s Schedule) check() error {
	if s.At != "" && s.Kind != "at" || s.Every+s.Anchor != 0 && s.Kind != "every" || (s.Expr != "") != (s.Kind == "cron") {
		return tool.Invalidf("those are not the fields of a schedule of kind %s", s.Kind).WithHint("at takes at; every takes everyMs, and anchorMs for its start; cron takes expr.")
	}
	return nil
}

func (s Schedule) zone() (*time.Location, error) {
	zone, err := time.LoadLocation(s.Zone)
	// An abbreviation such as EST is a fixed offset, which is not what its user means in summer.
	if err != nil || !strings.Contains(s.Zone, "/") && cmp.Or(s.Zone, "UTC") != "UTC" {
		return nil, tool.Invalidf("%q is not a time zone's full name", s.Zone).WithHint("Use one such as America/New_York, or UTC.")
	}
	return zone, nil
}

// Next returns the first run after a time, or zero if there is none.
func (s Schedule) Next(after time.Time) (next time.Time, err error) {
	zone, err := s.zone()
	if err != nil {
		return next, err
	}
	switch s.Kind {
	case "at":
		if next, err = s.once(zone); err != nil || !next.After(after) {
			return time.Time{}, err
		}
	case "every":
		if s.Every == 0 {
			return next, tool.Invalidf("a schedule of kind every needs everyMs")
		}
		if next = time.UnixMilli(s.Anchor); !next.After(after) {
			next = time.UnixMilli(s.Anchor + ((after.UnixMilli()-s.Anchor)/s.Every+1)*s.Every)
		}
	default:
		if next, err = s.recurring(after.In(zone)); next.IsZero() {
			return next, err
		}
	}
	return next.In(zone), nil
}

func (s Schedule) once(zone *time.Location) (time.Time, error) {
	written := strings.Replace(s.At, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, written); err == nil {
			return at, nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		wall, err := time.Parse(layout, written)
		if err != nil {
			continue
		}
		var meanings []time.Time
		for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
			at := wall.Add(-offsetAt(wall.Add(near).In(zone))).In(zone)
			if at.Add(offsetAt(at)).Equal(wall) && (meanings == nil || !meanings[0].Equal(at)) {
				meanings = append(meanings, at)
			}
		}
		if len(meanings) != 1 {
			return wall, tool.Invalidf("%s comes %d times in %s, where the clocks change then", s.At, len(meanings), zone).WithHint("Add the offset that you mean, such as -05:00.")
		}
		return meanings[0], nil
	}
	return time.Time{}, tool.Invalidf("at %q is impossible, or could mean more than one time", s.At).WithHint("Write it as 2030-01-31T09:00:00, with tz or an offset.")
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// As in Vixie cron, a job that names both a day of the month and a weekday runs on either.
const fields = parser.Minute | parser.Hour | parser.Dom | parser.Month | parser.Dow | parser.DowOrDom

var shorthands = map[string]string{"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *"}

// recurring matches the expression against a clock that never changes, one
// period of the zone at a time. What falls in a skipped hour runs as that ends.
// What falls in a repeated hour runs the first time only, unless it runs every hour.
func (s Schedule) recurring(after time.Time) (time.Time, error) {
	words := strings.Fields(cmp.Or(shorthands[s.Expr], s.Expr))
	spec, err := parser.MustNewParser(fields).Parse("CRON_TZ=UTC " + strings.Join(words, " "))
	if err != nil || len(words) != 5 {
		return time.Time{}, tool.Invalidf("%q is not a cron expression: %v", s.Expr, err).WithHint("It has five fields: minute, hour, day, month and weekday. The zone goes in tz.")
	}
	for period := after; ; {
		start, end := period.ZoneBounds()
		offset, from := offsetAt(period), after
		if repeated := offsetAt(start.Add(-time.Second).In(after.Location())) - offset; !start.IsZero() && repeated > 0 && words[1] != "*" {
			from = maxTime(from, start.Add(repeated-time.Second))
		}
		wall := spec.Next(maxTime(from, start.Add(-time.Second)).UTC().Add(offset))
		switch next := wall.Add(-offset); {
		case wall.IsZero():
			return wall, nil
		case end.IsZero() || next.Before(end):
			return next, nil
		case wall.Before(end.Add(offsetAt(end))):
			return end, nil
		}
		period = end
	}
}

func maxTime(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
