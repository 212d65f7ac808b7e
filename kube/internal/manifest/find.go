package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Find returns, in order, the paths of the fields of a valid document that have
// one of the names. It does not look inside them.
func Find(document []byte, names []string) (paths []string) {
	// Nearly every document is cleared by this, at a fraction of the cost of decoding.
	// Only an escape can spell a name in another way.
	mentions := func(text string) bool { return bytes.Contains(document, []byte(text)) }
	if !slices.ContainsFunc(names, mentions) && !mentions(`\u`) {
		return nil
	}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		case map[string]any:
			for name, field := range value {
				if slices.Contains(names, name) {
					paths = append(paths, strings.TrimPrefix(path+"."+name, "."))
				} else {
					walk(path+"."+name, field)
				}
			}
		}
	}
	var root any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()       // a float may overflow
	_ = decoder.Decode(&root) // any valid document decodes so
	walk("", root)
	slices.Sort(paths)
	return paths
}
