package tool

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

func TestSchemasAreWrittenAsTheLibraryWritesThem(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	leaves := []any{"", 0, uint8(0), 0.5, true, new(any), time.Time{}, big.Int{}, slog.LevelInfo, []byte{}, json.RawMessage{}, struct{}{}}
	tags := []string{"", `jsonschema:"a <b> é"`, `enum:"x,y"`, `min:"0" max:"1e21"`, `min:"-1.5"`}
	var some func(depth int) reflect.Type
	some = func(depth int) reflect.Type {
		if depth == 0 {
			return reflect.TypeOf(leaves[dice.IntN(len(leaves))])
		}
		inner := some(dice.IntN(depth))
		fields := make([]reflect.StructField, 1+dice.IntN(3))
		for i := range fields {
			tag := fmt.Sprintf(`json:"f%d%s" %s`, dice.IntN(9), []string{"", ",omitzero"}[dice.IntN(2)], tags[dice.IntN(len(tags))])
			fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: some(dice.IntN(depth)), Tag: reflect.StructTag(strings.Replace(tag, `"f`, fmt.Sprintf(`"f%d`, 9-i), 1))}
		}
		return []reflect.Type{reflect.StructOf(fields), reflect.StructOf(fields), reflect.SliceOf(inner), reflect.ArrayOf(2, inner), reflect.PointerTo(inner), reflect.MapOf(reflect.TypeFor[string](), inner)}[dice.IntN(6)]
	}
	for range 500 {
		kind := some(3)
		s, err := jsonschema.ForType(kind, schemaOptions)
		if err != nil || refine(s, kind, "") != nil {
			t.Fatal(kind, err)
		}
		if want, _ := json.Marshal(s); string(appendSchema(nil, s)) != string(want) {
			t.Fatalf("%v:\n%s\nwant:\n%s", kind, appendSchema(nil, s), want)
		}
	}
}
