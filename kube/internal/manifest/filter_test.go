package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSplit(t *testing.T) {
	filter := Filter{}.With(Drop, "a.drop a.x").With(DropParent, "a.all").With(SetAside, "name")
	kept, aside := new(Splitter).Split([]byte(`{"name": "n", "a": [{"drop": [1, {"]": "\\"}], "x": 1, "b": -1E+2}, {"b": 1, "all": null}]}`), filter)
	assert.JSONEq(t, `{"a": [{"b": -100}, {}]}`, string(kept))
	assert.JSONEq(t, `{"name": "n"}`, string(aside))
}

// dropField is the twin of a filter that drops one path.
func dropField(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropField(item, path)
		}
	case map[string]any:
		if len(path) == 1 {
			delete(value, path[0])
		} else {
			dropField(value[path[0]], path[1:])
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{
		`1`, ` [ ] `, `"\\"`, `{"a": {"b": 1}}`, `{"a":[[{"\u0062":"\"}\\\"","c":true}],2.5e-3],"b":null}`, "{\"a\"  :\r\n\t          {\"b\": [{}, \"\"]} }",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, document string) {
		if !jsontext.Value(document).IsValid(Lenient...) {
			t.Skip()
		}
		decode := func(text string) (value any) {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(&value), text)
			return value
		}
		want := decode(document)
		dropField(want, []string{"a", "b"})
		kept, _ := new(Splitter).Split([]byte(document), Filter{}.With(Drop, "a.b"))
		assert.Equal(t, want, decode(string(kept)))
	})
}
