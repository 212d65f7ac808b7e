package manifest

import (
	"bytes"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An Action is what a [Filter] does with a field.
type Action int

// The actions. A field that has none is kept.
const (
	Drop       Action = iota + 1
	DropParent        // the mapping that has the field is left empty
	SetAside          // for a field that is in no list
)

// A Filter sorts the fields of documents without decoding them, at several times the
// speed. The zero value keeps all.
type Filter struct {
	action Action
	fields map[string]Filter
}

// With returns a filter that also has an action for each of some paths, which are
// separated by white space. A path such as spec.containers.image goes through lists.
func (f Filter) With(action Action, paths string) Filter {
	for _, path := range strings.Fields(paths) {
		f = f.with(action, strings.Split(path, "."))
	}
	return f
}

func (f Filter) with(action Action, path []string) Filter {
	if len(path) == 0 {
		return Filter{action: action}
	}
	fields := map[string]Filter{}
	maps.Copy(fields, f.fields)
	fields[path[0]] = fields[path[0]].with(action, path[1:])
	return Filter{fields: fields}
}

// A Splitter applies filters, and reuses its memory. The zero value is ready to use.
//
// A decoder has checked the document, so it only looks for where each value ends. That
// is faster than a second decoder: see BenchmarkRead in package kube.
type Splitter struct {
	rest        []byte // of the document
	kept, aside []byte
}

// Split returns what a filter keeps of a valid document, and a mapping of the fields
// that it sets aside, by their names alone. Both are valid until the next call.
func (s *Splitter) Split(document []byte, filter Filter) (kept, aside []byte) {
	s.rest, s.kept, s.aside = document, s.kept[:0], append(s.aside[:0], '{')
	s.value(filter)
	return s.kept, closed(s.aside, '}')
}

func (s *Splitter) value(filter Filter) {
	first := s.peek()
	switch {
	case filter.fields != nil && first == '{':
		s.mapping(filter)
	case filter.fields != nil && first == '[':
		s.rest, s.kept = s.rest[1:], append(s.kept, '[')
		for s.peek() != ']' {
			s.value(filter)
			s.kept = append(s.kept, ',')
		}
		s.rest, s.kept = s.rest[1:], closed(s.kept, ']')
	default:
		s.kept = append(s.kept, s.next()...)
	}
}

func (s *Splitter) mapping(filter Filter) {
	s.rest, s.kept = s.rest[1:], append(s.kept, '{')
	start, emptied := len(s.kept), false
	for s.peek() != '}' {
		key := s.next()
		switch field := filter.fields[string(unquote(key))]; field.action {
		case Drop, DropParent:
			emptied = emptied || field.action == DropParent
			s.next()
		case SetAside:
			s.aside = append(append(s.aside, key...), ':')
			s.aside = append(append(s.aside, s.next()...), ',')
		default:
			s.kept = append(append(s.kept, key...), ':')
			s.value(field)
			s.kept = append(s.kept, ',')
		}
	}
	if emptied {
		s.kept = s.kept[:start]
	}
	s.rest, s.kept = s.rest[1:], closed(s.kept, '}')
}

// peek passes over white space, commas and colons, and returns the byte after them.
func (s *Splitter) peek() byte {
	const indent = "        " // most of what kubectl prints
	for rest := s.rest; ; {
		switch c := rest[0]; {
		case c > ' ' && c != ',' && c != ':':
			s.rest = rest
			return c
		case len(rest) > len(indent) && string(rest[:len(indent)]) == indent:
			rest = rest[len(indent):]
		default:
			rest = rest[1:]
		}
	}
}

// next takes a key or a whole value.
func (s *Splitter) next() []byte {
	s.peek()
	start := s.rest
	for depth := 0; ; s.peek() {
		length := 1
		switch s.rest[0] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case '"':
			length = stringLength(s.rest)
		default:
			for length < len(s.rest) && isWordByte(s.rest[length]) {
				length++
			}
		}
		s.rest = s.rest[length:]
		if depth == 0 {
			return start[:len(start)-len(s.rest)]
		}
	}
}

// stringLength measures the string that text begins with, quotes included.
func stringLength(text []byte) int {
	for end := 1; ; end++ {
		end += bytes.IndexByte(text[end:], '"')
		if backslashes := end - len(bytes.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			return end + 1
		}
	}
}

// closed ends a mapping or a list, in which a comma follows each entry.
func closed(text []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(text, []byte(",")), bracket)
}

// unquote returns the text of a valid JSON string, and may share its memory.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // bad UTF-8 is replaced
	return text
}
