package manifest

import (
	"encoding/json"
	"strconv"
	"strings"
)

// steps returns the names and indexes of a path such as spec.workers[0].template.
func steps(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

// At returns the value that a path leads to in a valid document.
func At(document []byte, path string) (value []byte, found bool) {
	for _, step := range steps(path) {
		var (
			fields map[string]json.RawMessage
			items  []json.RawMessage
		)
		i, err := strconv.ParseUint(step, 10, 31)
		switch {
		case json.Unmarshal(document, &fields) == nil && fields[step] != nil:
			document = fields[step]
		case err == nil && json.Unmarshal(document, &items) == nil && int(i) < len(items):
			document = items[i]
		default:
			return nil, false
		}
	}
	return document, true
}
