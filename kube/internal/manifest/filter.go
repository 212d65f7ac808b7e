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
type Splitter struct {
	source      bytes.Buffer
	decoder     jsontext.Decoder
	kept, aside []byte
}

// Split returns what a filter keeps of a valid document, and a mapping of the fields
// that it sets aside, by their names alone. Both are valid until the next call.
func (s *Splitter) Split(document []byte, filter Filter) (kept, aside []byte) {
	s.source = *bytes.NewBuffer(document)
	s.decoder.Reset(&s.source, Lenient...)
	s.kept, s.aside = s.kept[:0], append(s.aside[:0], '{')
	s.value(filter)
	return s.kept, closed(s.aside, '}')
}

func (s *Splitter) value(filter Filter) {
	switch {
	case filter.fields != nil && s.decoder.PeekKind() == '{':
		s.mapping(filter)
	case filter.fields != nil && s.decoder.PeekKind() == '[':
		s.skipBracket()
		s.kept = append(s.kept, '[')
		for s.hasMore() {
			s.value(filter)
			s.kept = append(s.kept, ',')
		}
		s.skipBracket()
		s.kept = closed(s.kept, ']')
	default:
		s.kept = append(s.kept, s.next()...)
	}
}

func (s *Splitter) mapping(filter Filter) {
	s.skipBracket()
	s.kept = append(s.kept, '{')
	start, emptied := len(s.kept), false
	for s.hasMore() {
		key := s.next()
		switch field := filter.fields[string(Unquote(key))]; field.action {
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
	s.skipBracket()
	if emptied {
		s.kept = s.kept[:start]
	}
	s.kept = closed(s.kept, '}')
}

// These three cannot fail, since the document is valid.

func (s *Splitter) hasMore() bool {
	kind := s.decoder.PeekKind()
	return kind != '}' && kind != ']' && kind != 0
}

func (s *Splitter) skipBracket() { _, _ = s.decoder.ReadToken() }

func (s *Splitter) next() []byte {
	value, _ := s.decoder.ReadValue()
	return value
}

// closed ends a mapping or a list, in which a comma follows each entry.
func closed(text []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(text, []byte(",")), bracket)
}

// Unquote returns the text of a valid JSON string, and may share its memory.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // bad UTF-8 is replaced
	return text
}
