// Package fingerprint turns plain values into keys, so that equal rules of different
// pods can be found in a map. It reads every field, so a new one needs no change here.
package fingerprint

import (
	"encoding/binary"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Append appends a key for *value. Two values of one type have the same key if and only
// if they are deeply equal, where nil slices and maps equal empty ones. The type must be
// made of strings, integers, booleans, structs, slices, pointers and maps by string.
func Append[T any](key []byte, value *T) []byte {
	return appendValue(key, reflect.ValueOf(value).Elem())
}

// AppendString appends a key for text.
func AppendString(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

func appendValue(key []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.String:
		return AppendString(key, v.String())
	case reflect.Bool:
		return AppendBool(key, v.Bool())
	case reflect.Struct:
		for i := range v.NumField() {
			key = appendValue(key, v.Field(i))
		}
		return key
	case reflect.Slice:
		key = binary.AppendUvarint(key, uint64(v.Len()))
		for i := range v.Len() {
			key = appendValue(key, v.Index(i))
		}
		return key
	case reflect.Pointer:
		if v.IsNil() {
			return AppendBool(key, false)
		}
		return appendValue(AppendBool(key, true), v.Elem())
	case reflect.Map:
		return appendMap(key, v)
	default:
		if v.CanUint() {
			return binary.AppendUvarint(key, v.Uint())
		}
		return binary.AppendVarint(key, v.Int()) // which panics on any other kind
	}
}

// AppendBool appends a key for b.
func AppendBool(key []byte, b bool) []byte {
	if b {
		return append(key, 1)
	}
	return append(key, 0)
}

func appendMap(key []byte, m reflect.Value) []byte {
	key = binary.AppendUvarint(key, uint64(m.Len()))
	if m.Len() == 0 {
		return key
	}
	names := m.MapKeys()
	slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, name := range names {
		key = appendValue(AppendString(key, name.String()), m.MapIndex(name))
	}
	return key
}

// SameMap reports whether a and b are one map, as those of pods from one template are,
// or both empty. It reads no entry.
func SameMap[M ~map[string]V, V any](a, b M) bool {
	return len(a) == len(b) && (len(a) == 0 || reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer())
}

// EqualMaps is [maps.Equal], in constant time for the same map.
func EqualMaps[M ~map[string]V, V comparable](a, b M) bool { return SameMap(a, b) || maps.Equal(a, b) }

// A Numbering numbers distinct values from zero, in the order in which it meets them. The
// zero value is ready to use. Most have one value, for which it makes no key.
type Numbering[T any] struct {
	first   *T
	numbers map[string]int
	key     []byte
}

// Of returns the number of *value, which must not change while n is in use.
func (n *Numbering[T]) Of(value *T) int {
	if n.first == nil {
		n.first = value
		return 0
	}
	if n.numbers == nil {
		n.numbers = map[string]int{string(Append(nil, n.first)): 0}
	}
	n.key = Append(n.key[:0], value)
	number, known := n.numbers[string(n.key)]
	if !known {
		number = len(n.numbers)
		n.numbers[string(n.key)] = number
	}
	return number
}
