package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// The limits of a YAML file.
const (
	maxYAMLBytes  = 16 << 20 // of one document, whose parsing takes 40 times as much memory
	maxAliasBytes = 16 << 20 // what aliases may add to all of them
	maxKeys       = 10_000   // of one mapping; the YAML library compares all pairs
)

var errLongDocument = fmt.Errorf("a YAML document is larger than %d MiB, and is not a List as kubectl writes one", maxYAMLBytes>>20)

// measureYAML holds the number and the size of documents to their limits before any is
// parsed, and returns those that are too long to parse whole. A line that begins with
// three dashes ends a document wherever it is.
func measureYAML(data []byte) (lists []longList, err error) {
	const separator = "\n---"
	count, at, line := 0, 0, 1
	for document := range bytes.SplitSeq(data, []byte(separator)) {
		if count++; count > MaxObjects {
			return nil, errTooManyDocuments
		}
		if len(document) > maxYAMLBytes {
			list, err := cutList(document, line)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			}
			list.start, list.end = max(at-len(separator), 0), at+len(document)
			lists = append(lists, list)
		}
		at, line = at+len(document)+len(separator), line+bytes.Count(document, []byte("\n"))+1
	}
	return lists, nil
}

func yamlDocuments(data []byte, lists []longList) (documents []json.RawMessage, err error) {
	t, at := new(tagger), 0
	// Blank lines stand for what came before, so that errors have the right line.
	addUpTo := func(end int) error {
		before := bytes.Repeat([]byte("\n"), bytes.Count(data[:at], []byte("\n")))
		more, err := t.documents(io.MultiReader(bytes.NewReader(before), bytes.NewReader(data[at:end])))
		documents = append(documents, more...)
		return err
	}
	for _, list := range lists {
		if err := addUpTo(list.start); err != nil {
			return nil, err
		}
		document, err := list.toJSON(t)
		if err != nil {
			return nil, err
		}
		documents, at = append(documents, document), list.end
	}
	if err := addUpTo(len(data)); err != nil {
		return nil, err
	}
	return documents, nil
}

func (t *tagger) documents(r io.Reader) (documents []json.RawMessage, err error) {
	t.anchorBytes = map[*yaml.Node]int{}
	for decoder := yaml.NewDecoder(r); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		document, err := t.toJSON(&node)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// A tagger settles the types of bare scalars, and measures aliases before
// anything expands them.
type tagger struct {
	anchorBytes map[*yaml.Node]int
	aliasBytes  int
}

func (t *tagger) toJSON(node *yaml.Node) (json.RawMessage, error) {
	if _, err := t.walk(node, position{}); err != nil {
		return nil, err
	}
	var value any
	if err := node.Decode(&value); err != nil {
		var several *yaml.TypeError
		if errors.As(err, &several) {
			return nil, errors.New(several.Errors[0])
		}
		return nil, err
	}
	document, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("document at line %d: %w", node.Line, err)
	}
	return document, nil
}

// walk tags the scalars under node and returns its size with aliases expanded.
func (t *tagger) walk(node *yaml.Node, at position) (int, error) {
	size := len(node.Value) + 1
	switch {
	case node.Kind == yaml.ScalarNode:
		tag(node, at.holdsText())
	case node.Kind == yaml.AliasNode:
		size = t.anchorBytes[node.Alias]
		if t.aliasBytes += size; t.aliasBytes > maxAliasBytes {
			return 0, fmt.Errorf("line %d: aliases expand to more than %d MiB", node.Line, maxAliasBytes>>20)
		}
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return 0, fmt.Errorf("line %d: mapping has more than %d keys", node.Line, maxKeys)
	}
	for i, child := range node.Content {
		childAt := at
		if node.Kind == yaml.MappingNode {
			childAt = position{parent: at.field, field: node.Content[i-i%2].Value, isKey: i%2 == 0}
		}
		n, err := t.walk(child, childAt)
		if err != nil {
			return 0, err
		}
		size += n
	}
	if node.Anchor != "" {
		t.anchorBytes[node] = size
	}
	return size, nil
}

// A position is the last two fields on the way to a node, lists aside.
type position struct {
	parent, field string
	isKey         bool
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
	return p.isKey
}

func tag(scalar *yaml.Node, isText bool) {
	switch {
	case scalar.Style != 0 || scalar.Tag == "!!null" || scalar.Tag == "!!merge":
	// JSON has no infinity and no NaN. As text they are the fault of their own field.
	case isText || scalar.Tag == "!!timestamp" || scalar.Tag == "!!float" && strings.ContainsAny(scalar.Value, "nN"):
		scalar.Tag = "!!str"
	// Kubernetes reads YAML 1.1, which has more words for true and false.
	case slices.Contains([]string{"yes", "Yes", "YES", "on", "On", "ON"}, scalar.Value):
		scalar.Tag, scalar.Value = "!!bool", "true"
	case slices.Contains([]string{"no", "No", "NO", "off", "Off", "OFF"}, scalar.Value):
		scalar.Tag, scalar.Value = "!!bool", "false"
	}
}
