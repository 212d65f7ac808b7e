// Package plain turns values of the model into the maps, lists and scalars of JSON, and back. Unlike
// package json it leaves out the fields that are zero, and lets its caller name the values of interfaces.
package plain

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"
)

// mostDepth is far beyond what a valid value has, and ends a cycle of pointers.
const mostDepth = 100

// From returns the plain form of a value. Name gives that of each interface in it which is not nil.
func From(value any, name func(any) any) (any, error) { return from(reflect.ValueOf(value), name, 0) }

func from(v reflect.Value, name func(any) any, depth int) (plain any, err error) {
	part := func(v reflect.Value) (plain any) {
		if err == nil {
			plain, err = from(v, name, depth+1)
		}
		return plain
	}
	switch kind := v.Kind(); {
	case depth > mostDepth:
		return nil, errors.New("is nested too deeply")
	case (kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice) && v.IsNil():
	case kind == reflect.Pointer:
		plain = part(v.Elem())
	case kind == reflect.Interface:
		plain = name(v.Interface())
	case kind == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = part(v.Index(i))
		}
		plain = items
	case kind == reflect.Map:
		entries := make(map[string]any, v.Len())
		for _, key := range v.MapKeys() {
			part(key) // for its fault
			entries[key.String()] = part(v.MapIndex(key))
		}
		plain = entries
	case kind == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		fields := map[string]any{}
		for i := range v.NumField() {
			if !v.Field(i).IsZero() {
				fields[v.Type().Field(i).Name] = part(v.Field(i))
			}
		}
		plain = fields
	case kind == reflect.String && !utf8.ValidString(v.String()):
		return nil, fmt.Errorf("has %q, which is not UTF-8", v.String())
	default:
		plain = v.Interface()
	}
	return plain, err
}

// An Error says which part of a plain form cannot be used.
type Error struct{ Path, Detail string }

// Into is the inverse of From, for a form that was decoded with json.Number. Named gives the value of
// each interface, or nil if the form names none.
func Into(pointer, plain any, named func(any) any) *Error {
	return into(reflect.ValueOf(pointer).Elem(), plain, named)
}

func into(v reflect.Value, plain any, named func(any) any) *Error {
	items, isList := plain.([]any)
	entries, isMap := plain.(map[string]any)
	switch kind := v.Kind(); {
	case plain == nil:
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return into(v.Elem(), plain, named)
	case kind == reflect.Interface:
		value := named(plain)
		if value == nil {
			return &Error{Detail: "names nothing that was saved"}
		}
		v.Set(reflect.ValueOf(value))
	case kind == reflect.Slice && isList:
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if err := into(v.Index(i), item, named); err != nil {
				return &Error{fmt.Sprintf("[%d]%s", i, err.Path), err.Detail}
			}
		}
	case (kind == reflect.Map || kind == reflect.Struct) && isMap:
		return entriesInto(v, entries, named)
	default:
		text, _ := json.Marshal(plain) // it came from JSON
		if json.Unmarshal(text, v.Addr().Interface()) != nil {
			return &Error{Detail: "is not a valid " + v.Type().String()}
		}
	}
	return nil
}

func entriesInto(v reflect.Value, entries map[string]any, named func(any) any) *Error {
	isMap := v.Kind() == reflect.Map
	if isMap {
		v.Set(reflect.MakeMapWithSize(v.Type(), len(entries)))
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		var part reflect.Value
		if isMap {
			part = reflect.New(v.Type().Elem()).Elem()
		} else if field, known := v.Type().FieldByName(key); known && field.IsExported() {
			part = v.FieldByIndex(field.Index)
		} else {
			return &Error{"." + key, "is unknown, and may be of a later release"}
		}
		if err := into(part, entries[key], named); err != nil {
			return &Error{"." + key + err.Path, err.Detail}
		}
		if isMap {
			v.SetMapIndex(reflect.ValueOf(key).Convert(v.Type().Key()), part)
		}
	}
	return nil
}
