package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	yaml "go.yaml.in/yaml/v4"
)

// The limits of a YAML file.
const (
	maxAliasBytes = 16 << 20 // what aliases may add to all of its documents
	maxDepth      = 10_000   // with aliases expanded; the YAML library has the same limit without
)

// A jsonWriter writes the YAML nodes of one file as JSON. It keeps each key and value on the line
// that it has in the file, so that whoever reads the JSON can tell the line of a fault. What an alias
// stands for is on the line of the alias.
type jsonWriter struct {
	text  []byte
	lines int // the line breaks written so far, in all texts
	above int // the lines of the file above the excerpt that the nodes are of

	aliasBytes int
}

// A position is the way to a node: its last two fields, lists aside.
type position struct {
	parent, field string
	depth         int
	aliased       bool
	mergeLine     int // of the merge that the node is a source of, or zero
}

// holdsText reports whether a scalar at p is a string in every kind, so that the
// label `rack: 01` can be read as it was typed.
func (p position) holdsText() bool {
	switch p.parent {
	case "labels", "annotations", "nodeSelector", "matchLabels":
		return true
	case "env", "taints", "tolerations", "matchExpressions", "matchFields":
		return p.field != "tolerationSeconds"
	}
	switch p.field {
	case "name", "namespace", "nodeName", "podGroupName", "args", "command":
		return true
	}
	return false
}

// take returns what has been written since the last call. It is valid until the next write.
func (w *jsonWriter) take() []byte {
	text := w.text
	w.text = w.text[:0]
	return text
}

// advance breaks lines until it is on one of the excerpt, unless it is past that.
func (w *jsonWriter) advance(line int) {
	for ; w.lines < w.above+line-1; w.lines++ {
		w.text = append(w.text, '\n')
	}
}

func (w *jsonWriter) errorf(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", w.above+node.Line, fmt.Sprintf(format, args...))
}

// enter returns the node that another stands for, one level down, and holds both to the limits.
func (w *jsonWriter) enter(node *yaml.Node, at position) (*yaml.Node, position, error) {
	at.depth++
	if node.Kind == yaml.AliasNode {
		node, at.aliased = node.Alias, true
	}
	if at.aliased {
		w.aliasBytes += len(node.Value) + 1
	}
	switch {
	case w.aliasBytes > maxAliasBytes:
		return nil, at, w.errorf(node, "aliases expand to more than %d MiB", maxAliasBytes>>20)
	case at.depth > maxDepth:
		return nil, at, w.errorf(node, "an alias is inside its own anchor, or aliases nest more than %d deep", maxDepth)
	}
	return node, at, nil
}

func (w *jsonWriter) value(node *yaml.Node, at position) error {
	if node.Tag != "!!null" || node.Value != "" { // a value that is left out has the line of what follows
		w.advance(node.Line)
	}
	node, at, err := w.enter(node, at)
	if err != nil {
		return err
	}
	brackets := "[]"
	switch node.Kind {
	case yaml.ScalarNode:
		return w.scalar(node, at.holdsText())
	case yaml.MappingNode:
		brackets = "{}"
	}
	w.text = append(w.text, brackets[0])
	err = w.contents(node, at)
	w.text = append(w.text, brackets[1])
	return err
}

// contents writes what stands between the brackets of a list or a mapping.
func (w *jsonWriter) contents(node *yaml.Node, at position) error {
	if node.Kind == yaml.MappingNode {
		return w.fields(node, at)
	}
	for i, item := range node.Content {
		w.text = append(w.text, comma(i > 0)...)
		if err := w.value(item, at); err != nil {
			return err
		}
	}
	return nil
}

func (w *jsonWriter) fields(mapping *yaml.Node, at position) error {
	entries, err := w.appendEntries(make([]entry, 0, len(mapping.Content)/2), mapping, at)
	if err != nil {
		return err
	}
	for i, e := range lastOfEachKey(entries) {
		w.text = append(w.text, comma(i > 0)...)
		w.advance(e.line)
		w.quote(e.key)
		w.text = append(w.text, ':')
		if err := w.value(e.value, position{parent: at.field, field: e.key, depth: at.depth, aliased: e.aliased}); err != nil {
			return err
		}
	}
	return nil
}

func (w *jsonWriter) quote(text string) {
	w.text, _ = jsontext.AppendQuote(w.text, text) // bad UTF-8 is replaced
}

func (w *jsonWriter) scalar(node *yaml.Node, isText bool) error {
	switch bare := node.Style == 0; {
	case node.Tag == "!!null":
		w.text = append(w.text, "null"...)
	// JSON has no infinity and no NaN. As text they are the fault of their own field.
	case bare && (isText || node.Tag == "!!timestamp" || node.Tag == "!!merge" || node.Tag == "!!float" && strings.ContainsAny(node.Value, "nN")):
		w.quote(node.Value)
	// Kubernetes reads YAML 1.1, which has more words for true and false.
	case bare && slices.Contains([]string{"yes", "Yes", "YES", "on", "On", "ON"}, node.Value):
		w.text = append(w.text, "true"...)
	case bare && slices.Contains([]string{"no", "No", "NO", "off", "Off", "OFF"}, node.Value):
		w.text = append(w.text, "false"...)
	case node.Tag == "!!str":
		w.quote(node.Value)
	default:
		return w.decoded(node)
	}
	return nil
}

// decoded writes a scalar that the library must interpret, such as 0x10.
func (w *jsonWriter) decoded(node *yaml.Node) error {
	var value any
	err := node.Decode(&value)
	text, unwritable := json.Marshal(value)
	if err != nil || unwritable != nil {
		return w.errorf(node, "%.60q is not a value of the type %s that JSON can hold", node.Value, node.Tag)
	}
	w.text = append(w.text, text...)
	return nil
}
