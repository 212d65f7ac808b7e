package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	yaml "go.yaml.in/yaml/v4"
)

// A yamlSyntaxError is text that the YAML library cannot parse.
type yamlSyntaxError struct {
	line   int
	detail string
}

func (e *yamlSyntaxError) Error() string { return fmt.Sprintf("line %d: yaml: %s", e.line, e.detail) }

// parse passes on the root of each document of an excerpt.
func (e excerpt) parse(use func(root *yaml.Node) error) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(e.text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return e.locate(err)
		}
		if err := use(document.Content[0]); err != nil {
			return err
		}
	}
}

// locate words an error of the library with lines that count from the top of the file. A quote
// that is never closed shows only further down, so it also gives the line where the construct began.
func (e excerpt) locate(err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &yamlSyntaxError{e.line, err.Error()}
	}
	above, line, detail := e.line-1, fault.Mark.Line, fault.Message
	if line == 0 { // a bad character has only an offset
		line = 1 + bytes.Count(e.text[:min(fault.Mark.Index, len(e.text))], newline)
	}
	if began := fault.ContextMark.Line; fault.ContextMsg != "" && began != 0 && began != line {
		detail += fmt.Sprintf(", %s that begins on line %d", fault.ContextMsg, above+began)
	}
	return &yamlSyntaxError{above + line, detail}
}
