package store

import (
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Time reads and writes a time as Unix milliseconds. The zero time is 0.
type Time struct{ T *time.Time }

// Value implements [driver.Valuer].
func (t Time) Value() (driver.Value, error) {
	if t.T.IsZero() {
		return int64(0), nil
	}
	return t.T.UnixMilli(), nil
}

// Scan implements [sql.Scanner].
func (t Time) Scan(column any) error {
	ms, ok := column.(int64)
	if !ok {
		return fmt.Errorf("reading a time from %T", column)
	}
	if *t.T = (time.Time{}); ms != 0 {
		*t.T = time.UnixMilli(ms).UTC()
	}
	return nil
}

// JSON reads and writes a value as JSON text. To read, V is a pointer.
type JSON struct{ V any }

// Value implements [driver.Valuer].
func (j JSON) Value() (driver.Value, error) {
	text, err := json.Marshal(j.V, jsontext.AllowInvalidUTF8(true))
	return string(text), err
}

// Scan implements [sql.Scanner].
func (j JSON) Scan(column any) error {
	text, ok := column.(string)
	if !ok {
		return fmt.Errorf("reading JSON from %T", column)
	}
	return json.Unmarshal([]byte(text), j.V)
}
