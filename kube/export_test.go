package kube

import (
	"reflect"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
)

// Entries returns all that t has written, of which a snapshot cannot list some kinds.
func (t *Tracker) Entries() map[object.Ref]convert.Entry {
	written := reflect.ValueOf(t.tracker()).Elem().FieldByName("written")
	return *(*map[object.Ref]convert.Entry)(written.Addr().UnsafePointer())
}

// Tables returns the size of each map and slice of t that is not empty, by the name of its field.
func (t *Tracker) Tables() map[string]int {
	sizes := map[string]int{}
	var measure func(name string, v reflect.Value)
	measure = func(name string, v reflect.Value) {
		switch v = reflect.Indirect(v); v.Kind() {
		case reflect.Struct:
			for field, value := range v.Fields() {
				measure(field.Name, value)
			}
		case reflect.Map, reflect.Slice:
			if v.Len() > 0 {
				sizes[name] = v.Len()
			}
		}
	}
	measure("", reflect.ValueOf(t.tracker()))
	return sizes
}
