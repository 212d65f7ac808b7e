package convert

import (
	"encoding/binary"
	"slices"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// sharedValues lets devices of one make share their maps, as the pods of one template do.
// Those that differ, in a UUID say, still share the names and values that they agree in. That
// spares most of the conversion and its memory, and a selector finds what it reads in the
// processor's cache. The zero value is ready to use.
type sharedValues struct {
	attributeMaps recent[map[string]snapshot.Attribute]
	capacityMaps  recent[map[string]snapshot.Capacity]
	attributes    recent[namedAttribute]
	drivers       recent[string]

	// The rest is scratch.
	names []resourcev1.QualifiedName
	key   []byte
	ends  []int // of each name's part of key
}

type namedAttribute struct {
	name string
	snapshot.Attribute
}

// A recent has values by key. It starts afresh when it is full, so that it keeps little of
// devices that have gone.
type recent[V any] map[string]V

const mostRecent = 512

func (r *recent[V]) put(key []byte, value V) {
	if *r == nil || len(*r) == mostRecent {
		*r = recent[V]{}
	}
	(*r)[string(key)] = value
}

// setKey writes a key for a map in order of name. It returns false if some entry has none.
func setKey[V any](s *sharedValues, from map[resourcev1.QualifiedName]V, appendKey func([]byte, V) ([]byte, bool)) (ok bool) {
	s.names, s.key, s.ends = s.names[:0], s.key[:0], s.ends[:0]
	for name := range from {
		s.names = append(s.names, name)
	}
	slices.Sort(s.names)
	for _, name := range s.names {
		s.key, ok = appendKey(appendText(s.key, string(name)), from[name])
		if !ok {
			return false
		}
		s.ends = append(s.ends, len(s.key))
	}
	return ok
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// appendAttribute gives a key to one that is valid and no list.
func appendAttribute(key []byte, a resourcev1.DeviceAttribute) ([]byte, bool) {
	forms := 0
	if a.StringValue != nil {
		key, forms = appendText(append(key, 's'), *a.StringValue), forms+1
	}
	if a.IntValue != nil {
		key, forms = binary.AppendVarint(append(key, 'i'), *a.IntValue), forms+1
	}
	if a.BoolValue != nil {
		key, forms = strconv.AppendBool(key, *a.BoolValue), forms+1
	}
	if a.VersionValue != nil {
		if !isVersion(*a.VersionValue) {
			return key, false
		}
		key, forms = appendText(append(key, 'v'), *a.VersionValue), forms+1
	}
	return key, forms == 1 && len(a.StringValues)+len(a.IntValues)+len(a.BoolValues)+len(a.VersionValues) == 0
}

// appendCapacity gives a key to one without a policy.
func appendCapacity(key []byte, c resourcev1.DeviceCapacity) ([]byte, bool) {
	key, exponent := c.Value.AsCanonicalBytes(key)
	return binary.AppendVarint(append(key, 'e'), int64(exponent)), c.RequestPolicy == nil
}

func (s *sharedValues) driver(name string) string {
	if known, ok := s.drivers[name]; ok {
		return known
	}
	s.drivers.put([]byte(name), name)
	return name
}

func (s *sharedValues) attributesOf(f *object.Findings, device string, from map[resourcev1.QualifiedName]resourcev1.DeviceAttribute) map[string]snapshot.Attribute {
	if !setKey(s, from, appendAttribute) {
		return convertAttributes(f, device+".attributes", from)
	}
	if all, ok := s.attributeMaps[string(s.key)]; ok {
		return all
	}
	all, start := make(map[string]snapshot.Attribute, len(from)), 0
	for i, name := range s.names {
		key := s.key[start:s.ends[i]]
		a, ok := s.attributes[string(key)]
		if !ok {
			source := from[name]
			a.name = string(name)
			a.Attribute, _ = attribute(&source)
			s.attributes.put(key, a)
		}
		all[a.name], start = a.Attribute, s.ends[i]
	}
	s.attributeMaps.put(s.key, all)
	return all
}

func (s *sharedValues) capacitiesOf(f *object.Findings, device string, from map[resourcev1.QualifiedName]resourcev1.DeviceCapacity) map[string]snapshot.Capacity {
	keyed := setKey(s, from, appendCapacity)
	if all, ok := s.capacityMaps[string(s.key)]; ok && keyed {
		return all
	}
	all := convertMap(from, func(name string, c resourcev1.DeviceCapacity) snapshot.Capacity {
		return convertCapacity(f, device+".capacity."+name, c)
	})
	if keyed && f.Err == nil {
		s.capacityMaps.put(s.key, all)
	}
	return all
}
