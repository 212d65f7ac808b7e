package manifest

import (
	"reflect"
	"strconv"
	"strings"
)

// EmptySiblings returns the names of the fields that a decoded value has left empty beside
// one of the unknown paths that [Decode] gave. A misspelt field is one of them.
func EmptySiblings(decoded any, path string) (names []string) {
	steps := steps(path)
	at := reflect.ValueOf(decoded)
	for _, step := range steps[:max(len(steps)-1, 0)] {
		at = descend(reflect.Indirect(at), step)
	}
	eachField(reflect.Indirect(at), func(name string, value reflect.Value) {
		if value.IsZero() {
			names = append(names, name)
		}
	})
	return names
}

// descend returns an item of a list or a map, or a field of a struct, or the zero Value.
func descend(v reflect.Value, step string) (child reflect.Value) {
	if i, err := strconv.ParseUint(step, 10, 31); err == nil && v.Kind() == reflect.Slice && int(i) < v.Len() {
		return v.Index(int(i))
	}
	if v.Kind() == reflect.Map && v.Type().Key() == reflect.TypeFor[string]() {
		return v.MapIndex(reflect.ValueOf(step))
	}
	eachField(v, func(name string, value reflect.Value) {
		if name == step {
			child = value
		}
	})
	return child
}

// eachField visits the fields of a struct by their names in JSON.
func eachField(v reflect.Value, visit func(name string, value reflect.Value)) {
	if v.Kind() != reflect.Struct {
		return
	}
	for field, value := range v.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			visit(name, value)
		} else if field.Anonymous {
			eachField(value, visit)
		}
	}
}
