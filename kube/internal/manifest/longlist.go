package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// A longList is a YAML document that is too large to parse at once, and so is parsed
// item by item. That needs the layout of kubectl, in which each item begins with a dash
// in the first column. No item can refer to an anchor in another.
type longList struct {
	start, end int    // in its file
	envelope   []byte // the lines outside the items
	items      []item
}

type item struct {
	text []byte
	line int // on which it begins
}

// cutList divides a document that begins on the given line.
func cutList(document []byte, line int) (l longList, err error) {
	var inItems bool
	var at int
	for text := range bytes.Lines(document) {
		switch last := len(l.items) - 1; {
		case inItems && bytes.HasPrefix(text, []byte("- ")):
			l.items = append(l.items, item{document[at : at+len(text)], line})
		case inItems && last >= 0 && bytes.ContainsAny(text[:1], " #\r\n"):
			l.items[last].text = l.items[last].text[:len(l.items[last].text)+len(text)]
		default:
			l.envelope = append(l.envelope, text...)
			inItems = string(bytes.TrimRight(text, " \r\n")) == "items:"
		}
		if at, line = at+len(text), line+1; len(l.items) > MaxObjects {
			return l, fmt.Errorf("a List has more than %d items", MaxObjects)
		}
		if len(l.envelope) > maxYAMLBytes {
			return l, errLongDocument
		}
	}
	if slices.ContainsFunc(l.items, func(it item) bool { return len(it.text) > maxYAMLBytes }) {
		return l, errLongDocument
	}
	return l, nil
}

func (l longList) toJSON(t *tagger) (json.RawMessage, error) {
	var fields map[string]any
	if err := t.decodeOne(l.envelope, &fields); err != nil {
		return nil, fmt.Errorf("outside the items of a List: %w", err)
	}
	items := make([]json.RawMessage, 0, len(l.items))
	for _, it := range l.items {
		var one []json.RawMessage
		if err := t.decodeOne(it.text, &one); err != nil {
			return nil, fmt.Errorf("in the item that begins at line %d: %w", it.line, err)
		}
		items = append(items, one...)
	}
	if _, ok := fields["items"]; !ok { // the line only looked like the key, as within a quotation
		return nil, errLongDocument
	}
	fields["items"] = items
	return json.Marshal(fields)
}

func (t *tagger) decodeOne(text []byte, into any) error {
	documents, err := t.documents(bytes.NewReader(text))
	if err != nil {
		return err
	}
	if len(documents) != 1 {
		return errLongDocument
	}
	return json.Unmarshal(documents[0], into)
}
