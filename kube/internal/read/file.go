package read

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

const maxListDepth = 4

// A fileReader finds the objects of one file, in lists too, as the text goes by.
//
// Its methods return only errors that end the reading at once: of the text, and of the
// limits. What is wrong with an object waits in fault for the end of its document,
// since kubectl prints the items before the kind that says whether they are objects.
type fileReader struct {
	in   *Input
	file string

	documents  int
	hasContent bool
	fault      error
	texts      [maxListDepth + 1][]byte // the memory of the mapping that is being read at each depth
}

// A place is where a value stands in a file.
type place struct {
	file     string
	line     int // on which it begins
	document int
	depth    int               // the number of lists around it
	indexes  [maxListDepth]int // in each of those
}

func (p place) errorf(format string, args ...any) error {
	path := fmt.Sprintf("%s: line %d: document %d", p.file, p.line, p.document)
	for _, i := range p.indexes[:p.depth] {
		path += object.Item(", items", i)
	}
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: path, Detail: fmt.Sprintf(format, args...)}
}

// A list is what is known of one while its items are read.
type list struct {
	// implied is the kind of the items of a typed list such as PodList. It is nil until
	// the list has given its own, and the items that have none wait for that.
	implied *metav1.TypeMeta
	waiting []*mapping
}

// A mapping is an object, or a list without its items.
type mapping struct {
	header
	at   place
	text []byte // has each key and value on the same line, from the first, as the file has
	size int    // which text stops short of, if it is past the limit
	line int    // of the file, on which text ends

	malformed          bool // its header is
	hasItems, badItems bool
}

// A header is what must be known of an object before it can be decoded.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Namespace    string `json:"namespace"`
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
		UID          any    `json:"uid"`
	} `json:"metadata"`
}

var lenient = json.JoinOptions(manifest.Lenient...)

// add takes one field of the mapping, whose key is on one line and whose value ends on another.
func (m *mapping) add(name string, value []byte, keyLine, endLine int) {
	var into any
	switch name {
	case "apiVersion":
		into = &m.APIVersion
	case "kind":
		into = &m.Kind
	case "metadata":
		into = &m.Metadata
	case "items":
		m.hasItems, m.badItems = true, value[0] != 'n'
	}
	if into != nil {
		err := json.Unmarshal(value, into, lenient)
		m.malformed = m.malformed || err != nil
	}
	m.size += len(name) + len(value) + len(`"":,`)
	if m.size <= maxObjectBytes {
		m.advance(keyLine)
		m.text, _ = jsontext.AppendQuote(m.text, name) // bad UTF-8 is replaced
		m.text = append(m.text, ':')
		m.advance(endLine - bytes.Count(value, []byte("\n")))
		m.text, m.line = append(append(m.text, value...), ','), endLine
	}
}

// advance breaks lines until text ends on the given one. The limit on size bounds them too.
func (m *mapping) advance(line int) {
	for ; m.line < line && len(m.text) < maxObjectBytes; m.line++ {
		m.text = append(m.text, '\n')
	}
}

// placeOf returns the place of m, with the line of one of its fields.
func (m *mapping) placeOf(field string) place {
	at := m.at
	at.line += manifest.LinesAbove(m.text, field)
	return at
}

// locate adds to the error of an object the line of the field that it names.
func (m *mapping) locate(err error) error {
	if fault, ok := errors.AsType[*snapshot.Error](err); ok {
		return fmt.Errorf("%s: line %d: %w", m.at.file, m.placeOf(fault.Field).line, fault)
	}
	return err
}

// implies returns the kind of the items of a list, and nil for what is no list.
func (m *mapping) implies() *metav1.TypeMeta {
	switch kind, isList := strings.CutSuffix(m.Kind, "List"); {
	case !isList:
		return nil
	case kind == "":
		return &metav1.TypeMeta{}
	default:
		return &metav1.TypeMeta{APIVersion: m.APIVersion, Kind: kind}
	}
}

// placeholder returns an object that has only the kind and the name of m.
func (m *mapping) placeholder() *object.Object {
	name := &metav1.ObjectMeta{Namespace: m.Metadata.Namespace, Name: m.Metadata.Name, GenerateName: m.Metadata.GenerateName}
	return &object.Object{Value: name, GVK: m.GroupVersionKind(), File: m.at.file}
}

// A mark is a state of the fileReader that it can return to.
type mark struct {
	objects int
	tally   tally
	fault   error
}

func (l *fileReader) mark() mark { return mark{len(l.in.Objects), l.in.tally, l.fault} }

func (l *fileReader) restore(m mark) {
	clear(l.in.Objects[m.objects:])
	l.in.Objects, l.in.tally, l.fault = l.in.Objects[:m.objects], m.tally, m.fault
}

func (l *fileReader) failf(at place, format string, args ...any) {
	if l.fault == nil {
		l.fault = at.errorf(format, args...)
	}
}

func (l *fileReader) document(d *manifest.Decoder) error {
	l.documents++
	l.hasContent = l.hasContent || d.PeekKind() != 'n'
	if err := l.value(d, place{file: l.file, document: l.documents}, &list{implied: &metav1.TypeMeta{}}); err != nil {
		return err
	}
	return l.fault
}

func (l *fileReader) value(d *manifest.Decoder, at place, around *list) error {
	switch d.PeekKind() {
	case '{':
		return l.mapping(d, at, around)
	case '[':
		return l.items(d, at, around)
	}
	value, err := d.ReadValue()
	if err == nil && value.Kind() != 'n' {
		at.line = d.Line()
		l.failf(at, "%.60s is not a Kubernetes object", []byte(value))
	}
	return err
}

func (l *fileReader) items(d *manifest.Decoder, at place, of *list) error {
	if at.depth == maxListDepth {
		at.line = d.Line()
		l.failf(at, "lists are nested more than %d deep", maxListDepth)
		return d.SkipValue()
	}
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	at.depth++
	for index := &at.indexes[at.depth-1]; d.PeekKind() != ']'; *index++ {
		if err := l.value(d, at, of); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

func (l *fileReader) mapping(d *manifest.Decoder, at place, around *list) error {
	m, before := &mapping{at: at, text: append(l.texts[at.depth][:0], '{')}, l.mark()
	own, err := l.fields(d, m)
	if err != nil {
		return err
	}
	l.texts[at.depth] = m.text
	if implied := m.implies(); implied != nil && m.hasItems && !m.malformed {
		return l.endList(m, own, implied)
	}
	l.restore(before) // its items, if it has any, were no objects
	if err := l.in.tally.count(m); err != nil {
		return err
	}
	if around.implied == nil && (m.Kind == "" || m.APIVersion == "") {
		m.text = manifest.Unindent(m.text)
		around.waiting = append(around.waiting, m)
		return l.in.tally.hold(m.at, heldBytes(m))
	}
	return l.object(m, around.implied)
}

// fields reads a mapping into m, and takes its items for objects if they may be.
func (l *fileReader) fields(d *manifest.Decoder, m *mapping) (own list, err error) {
	if _, err := d.ReadToken(); err != nil {
		return own, err
	}
	m.at.line, m.line = d.Line(), d.Line()
	for d.PeekKind() != '}' {
		key, err := d.ReadToken()
		if err != nil {
			return own, err
		}
		name, value, keyLine, endLine := key.String(), []byte("null"), d.Line(), 0
		if name == "items" && d.PeekKind() == '[' && (m.Kind == "" || m.implies() != nil) {
			if m.APIVersion != "" {
				own.implied = m.implies()
			}
			err = l.items(d, m.at, &own)
		} else {
			value, err = d.ReadValue()
			endLine = d.Line()
		}
		if err != nil {
			return own, err
		}
		m.add(name, value, keyLine, max(endLine, keyLine))
	}
	m.text = append(bytes.TrimSuffix(m.text, []byte(",")), '}')
	_, err = d.ReadToken()
	return own, err
}

func (l *fileReader) endList(m *mapping, own list, implied *metav1.TypeMeta) error {
	if m.badItems {
		l.failf(m.placeOf("items"), "items: is not a list")
	}
	for i, item := range own.waiting {
		own.waiting[i] = nil
		l.in.tally.bytes -= heldBytes(item)
		if err := l.object(item, implied); err != nil {
			return err
		}
	}
	return nil
}

// object judges the header of a mapping that is no list, and passes it on.
func (l *fileReader) object(m *mapping, implied *metav1.TypeMeta) error {
	if l.fault != nil {
		return nil //nolint:nilerr // the fault is kept until the file's syntax has been checked
	}
	if implied != nil {
		m.APIVersion, m.Kind = cmp.Or(m.APIVersion, implied.APIVersion), cmp.Or(m.Kind, implied.Kind)
	}
	version, err := schema.ParseGroupVersion(m.APIVersion)
	switch itemKind, isList := strings.CutSuffix(m.Kind, "List"); {
	case m.size > maxObjectBytes:
		l.failf(m.at, "the %s is larger than %d MiB", cmp.Or(m.Kind, "object"), maxObjectBytes>>20)
	case m.malformed:
		_, fault := manifest.Decode(m.text, new(header))
		fault = cmp.Or(fault, &manifest.FieldError{Detail: "its kind or its metadata cannot be read"})
		l.failf(m.placeOf(fault.Field), "%v", fault)
	case m.Kind == "":
		l.failf(m.at, "kind: is missing")
	case m.hasItems && strings.HasSuffix(strings.ToLower(m.Kind), "list"):
		l.failf(m.placeOf("kind"), "kind: %q is not spelt as a list is, such as List or PodList", m.Kind)
	case isList && (itemKind == "" || isRead(version.WithKind(itemKind))):
		l.failf(m.at, "items: is missing")
	case err != nil || version.Version == "":
		l.failf(m.placeOf("apiVersion"), "apiVersion: %q is not a group and version such as batch/v1", m.APIVersion)
	default:
		size, fault := l.in.decodeListed(m)
		l.fault = m.locate(fault)
		return l.in.tally.admit(m, size)
	}
	return nil
}
