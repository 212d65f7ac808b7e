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

// measureYAML holds the number and the size of documents to their limits before
// any is parsed. A line that begins with three dashes ends a document wherever it is.
func measureYAML(data []byte) error {
	count, line := 0, 1
	for document := range bytes.SplitSeq(data, []byte("\n---")) {
		if count++; count > MaxObjects {
			return errTooManyDocuments
		}
		if len(document) > maxYAMLBytes {
			return fmt.Errorf("line %d: a YAML document is larger than %d MiB: give a long list as JSON", line, maxYAMLBytes>>20)
		}
		line += bytes.Count(document, []byte("\n")) + 1
	}
	return nil
}

func yamlDocuments(data []byte) ([]json.RawMessage, error) {
	var documents []json.RawMessage
	t := tagger{anchorBytes: map[*yaml.Node]int{}}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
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
