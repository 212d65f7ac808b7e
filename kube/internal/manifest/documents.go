// Package manifest turns YAML and JSON files into Go values, and says which
// field is to blame when it cannot.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxObjects limits the objects of an input, and so the documents of a file.
const MaxObjects = 500_000

const maxFileBytes = 256 << 20

var (
	errTooLarge         = fmt.Errorf("is larger than %d MiB", maxFileBytes>>20)
	errTooManyDocuments = fmt.Errorf("has more than %d documents", MaxObjects)
)

// Documents returns each document of a YAML or JSON stream as JSON. An empty
// document is null.
func Documents(r io.Reader) ([]json.RawMessage, error) {
	data, err := readText(r)
	if err != nil {
		return nil, err
	}
	// YAML would read one JSON value too, but slowly, and not several in a row.
	documents, notJSON := jsonDocuments(data)
	if notJSON == nil || errors.Is(notJSON, errTooManyDocuments) {
		return documents, notJSON
	}
	switch lists, err := measureYAML(data); {
	case err == nil:
		return yamlDocuments(data, lists)
	case bytes.HasPrefix(data, []byte("{")) && !errors.Is(err, errTooManyDocuments):
		return nil, notJSON // a large export that was cut short, more likely than YAML
	default:
		return nil, err
	}
}

// readText reads r as UTF-8.
func readText(r io.Reader) ([]byte, error) {
	size := sizeOf(r)
	if size > maxFileBytes {
		return nil, errTooLarge
	}
	text := io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFileBytes+1)
	data, err := readAll(text, int(size))
	if len(data) > maxFileBytes {
		return nil, errTooLarge
	}
	return data, err
}

// sizeOf returns the size of a file, or zero for a pipe or any other reader.
func sizeOf(r io.Reader) int64 {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// readAll is [io.ReadAll], in half the memory if the size is known.
func readAll(r io.Reader, size int) ([]byte, error) {
	if size == 0 {
		return io.ReadAll(r)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err := buffer.ReadFrom(r)
	return buffer.Bytes(), err
}
