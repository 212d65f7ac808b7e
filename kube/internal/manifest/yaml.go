package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
)

// The limits of a YAML file.
const (
	maxAliasBytes = 16 << 20 // what aliases may add to all of its documents
	maxKeys       = 10_000   // of one mapping; the YAML library compares all pairs
)

// A yamlParser converts the excerpts of one file. It settles the types of bare scalars,
// and measures aliases before anything expands them.
type yamlParser struct {
	anchorBytes map[*yaml.Node]int
	aliasBytes  int
}

// parse passes on each document of an excerpt as JSON.
func (p *yamlParser) parse(e excerpt, use func(document []byte) error) error {
	p.anchorBytes = map[*yaml.Node]int{}
	// The library names no line for a fault in the first that it is given.
	skipped := max(e.line-2, 0)
	text := io.MultiReader(strings.NewReader(strings.Repeat("\n", e.line-1-skipped)), bytes.NewReader(e.text))
	for decoder := yaml.NewDecoder(text); ; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return renumber(err, skipped)
		}
		document, err := p.toJSON(&node)
		if err != nil {
			return renumber(err, skipped)
		}
		if err := use(document); err != nil {
			return err
		}
	}
}

var lineNumber = regexp.MustCompile(`\bline \d+`)

// renumber makes the lines that an error names count from the top of the file.
func renumber(err error, skipped int) error {
	return errors.New(lineNumber.ReplaceAllStringFunc(err.Error(), func(match string) string {
		n, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
		return "line " + strconv.Itoa(n+skipped)
	}))
}

func (p *yamlParser) toJSON(node *yaml.Node) ([]byte, error) {
	if _, err := p.walk(node, position{}); err != nil {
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
func (p *yamlParser) walk(node *yaml.Node, at position) (int, error) {
	size := len(node.Value) + 1
	switch {
	case node.Kind == yaml.ScalarNode:
		tag(node, at.holdsText())
	case node.Kind == yaml.AliasNode:
		size = p.anchorBytes[node.Alias]
		p.aliasBytes += size
		if p.aliasBytes > maxAliasBytes {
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
		n, err := p.walk(child, childAt)
		if err != nil {
			return 0, err
		}
		size += n
	}
	if node.Anchor != "" {
		p.anchorBytes[node] = size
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
