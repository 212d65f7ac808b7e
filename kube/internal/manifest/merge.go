package manifest

import (
	"slices"

	yaml "go.yaml.in/yaml/v4"
)

// An entry is a key of a YAML mapping and its value. It may have been merged from another.
type entry struct {
	key   string
	value *yaml.Node
	line  int // in the excerpt

	merged, aliased bool
}

// appendEntries appends those of a mapping in the order in which kubectl applies them: a
// merge overrides the keys before it, and not those after it. The YAML library lets every
// key override a merge.
func (w *jsonWriter) appendEntries(entries []entry, mapping *yaml.Node, at position) ([]entry, error) {
	lines := map[string]int{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, _, err := w.enter(pair[0], at)
		switch {
		case err != nil:
		case key.Kind != yaml.ScalarNode:
			err = w.errorf(pair[0], "a key is a list or a mapping, as in a {{ template }} that was not filled in")
		case key.Tag == "!!merge":
			entries, err = w.appendMerged(entries, pair[1], at)
		case lines[key.Value] != 0:
			err = w.errorf(pair[0], "mapping key %q already defined at line %d", key.Value, w.above+lines[key.Value])
		default:
			lines[key.Value] = pair[0].Line
			entries = append(entries, entry{key.Value, pair[1], max(pair[0].Line, at.mergeLine), at.mergeLine > 0, at.aliased})
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// appendMerged appends the entries of a mapping or of a list of them, of which the first wins.
func (w *jsonWriter) appendMerged(entries []entry, merge *yaml.Node, at position) ([]entry, error) {
	sources := []*yaml.Node{merge}
	if merge.Kind == yaml.SequenceNode {
		sources = merge.Content
	}
	for _, source := range slices.Backward(sources) {
		mapping, inside, err := w.enter(source, at)
		if err != nil {
			return nil, err
		}
		if mapping.Kind != yaml.MappingNode {
			return nil, w.errorf(source, "<< can merge only a mapping or a list of mappings")
		}
		inside.mergeLine = max(at.mergeLine, source.Line)
		entries, err = w.appendEntries(entries, mapping, inside)
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// lastOfEachKey drops the entries that a later one overrides. Only a merge can repeat a key.
func lastOfEachKey(entries []entry) []entry {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.merged }) {
		return entries
	}
	last := map[string]int{}
	for i, e := range entries {
		last[e.key] = i
	}
	kept := entries[:0]
	for i, e := range entries {
		if last[e.key] == i {
			kept = append(kept, e)
		}
	}
	return kept
}
