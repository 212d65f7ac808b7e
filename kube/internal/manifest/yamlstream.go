package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	yaml "go.yaml.in/yaml/v4"
)

// What the YAML library may be given at once. It takes up to 40 times as much memory
// as the text, and 500 bytes for each value.
const (
	maxYAMLBytes  = 16 << 20
	maxYAMLValues = 1_000_000
	batchBytes    = 1 << 20 // short documents are given together, up to this
)

var (
	errLongDocument = fmt.Errorf("a YAML document is larger than %d MiB or has more than %d values, and is not a List as kubectl writes one",
		maxYAMLBytes>>20, maxYAMLValues)
	errStopped = errors.New("no more is wanted")
)

// yamlToJSON yields, in pieces, a JSON value for each document of a YAML stream, line for line.
// A piece is valid until the next is asked for.
func yamlToJSON(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		s := yamlStream{lines: newLineReader(r), yield: yield}
		if err := s.convert(); err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// A yamlStream cuts YAML, by its lines alone, into texts that can be parsed one at a time.
type yamlStream struct {
	lines *lineReader
	json  jsonWriter
	yield func([]byte, error) bool
}

func (s *yamlStream) convert() error {
	batch := excerpt{line: 1}
	for s.lines.peek() != nil {
		document := s.lines.takeUntil(isSeparator)
		if document.isLong() {
			if err := s.convertDocuments(batch); err != nil {
				return err
			}
			s.lines.putBack(document)
			err := s.convertList()
			if errors.Is(err, errLongDocument) {
				return fmt.Errorf("line %d: %w", document.line, err)
			} else if err != nil {
				return err
			}
			batch = excerpt{line: s.lines.number}
			continue
		}
		if len(batch.text)+len(document.text) > batchBytes && !batch.endsInDirective() {
			if err := s.convertDocuments(batch); err != nil {
				return err
			}
			batch = excerpt{line: document.line}
		}
		batch.text = append(batch.text, document.text...)
	}
	if s.lines.err != nil {
		return s.lines.err
	}
	return s.convertDocuments(batch)
}

func (s *yamlStream) convertDocuments(e excerpt) error {
	s.json.above = e.line - 1
	return e.parse(func(root *yaml.Node) error {
		if err := s.json.value(root, position{}); err != nil {
			return err
		}
		return s.emit(s.json.take(), []byte(" "))
	})
}

// convertList converts a document that is too long to parse at once. That needs the
// layout of kubectl, in which each item begins with a dash in the same column. No
// item can refer to an anchor in another.
func (s *yamlStream) convertList() error {
	var head, tail []byte
	var err error
	if !isItemsKey(s.lines.peek()) {
		head, err = s.inside(yaml.MappingNode, s.lines.takeUntil(func(line []byte) bool { return isItemsKey(line) || isSeparator(line) }))
	}
	if err != nil || !isItemsKey(s.lines.peek()) {
		return errLongDocument
	}
	s.lines.takeUntil(func(line []byte) bool { return !isBlank(line) })
	if err := s.emit([]byte("{"), head, comma(len(head) > 0), []byte(`"items":[`)); err != nil {
		return err
	}
	column := indentation(s.lines.peek())
	endsItem := func(line []byte) bool { return indentation(line) <= column && !isBlank(line) }
	for i := 0; beginsItem(s.lines.peek(), column); i++ {
		item, err := s.inside(yaml.SequenceNode, s.lines.takeUntil(endsItem))
		if err != nil {
			return err
		}
		if err := s.emit(comma(i > 0), item); err != nil {
			return err
		}
	}
	if line := s.lines.peek(); line != nil && !isSeparator(line) {
		tail, err = s.inside(yaml.MappingNode, s.lines.takeUntil(isSeparator))
	}
	if err != nil {
		return err
	}
	return s.emit([]byte("]"), comma(len(tail) > 0), tail, []byte("} "))
}

// inside returns, as JSON, what stands between the brackets of a mapping or a list. It is valid
// until the next excerpt is converted.
func (s *yamlStream) inside(kind yaml.Kind, e excerpt) ([]byte, error) {
	if s.lines.err != nil {
		return nil, s.lines.err
	}
	if e.isLong() {
		return nil, errLongDocument
	}
	s.json.above = e.line - 1
	err := e.parse(func(root *yaml.Node) error {
		if root.Kind == kind {
			return s.json.contents(root, position{})
		} else if root.Tag != "!!null" {
			return errLongDocument
		}
		return nil
	})
	return s.json.take(), err
}

func (s *yamlStream) emit(pieces ...[]byte) error {
	for _, piece := range pieces {
		if !s.yield(piece, nil) {
			return errStopped
		}
	}
	return nil
}

func comma(needed bool) []byte {
	if needed {
		return []byte(",")
	}
	return nil
}

// isSeparator reports whether a line begins a document, which it does wherever it is.
func isSeparator(line []byte) bool { return beginsWithWord(line, "---") }

func isItemsKey(line []byte) bool { return string(bytes.TrimRight(line, " \r\n")) == "items:" }

func beginsItem(line []byte, column int) bool {
	return indentation(line) == column && beginsWithWord(line[column:], "-")
}

func beginsWithWord(line []byte, word string) bool {
	rest, found := bytes.CutPrefix(line, []byte(word))
	return found && (len(rest) == 0 || rest[0] <= ' ')
}

func isBlank(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#'
}

func indentation(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

// An excerpt is some whole lines of a file.
type excerpt struct {
	text []byte
	line int // the number of the first
}

// isLong counts the marks that may stand before a value, inside strings too.
func (e excerpt) isLong() bool {
	values := 0
	for _, mark := range []string{":", ",", "[", "{", "?", "- ", "-\t", "-\r", "-\n"} {
		values += bytes.Count(e.text, []byte(mark))
	}
	return len(e.text) > maxYAMLBytes || values > maxYAMLValues
}

// endsInDirective reports whether the last line, such as %YAML 1.1, is the next document's.
func (e excerpt) endsInDirective() bool {
	text := bytes.TrimSpace(e.text)
	return bytes.HasPrefix(text[bytes.LastIndexByte(text, '\n')+1:], []byte("%"))
}

// A lineReader reads lines, and can look one ahead.
type lineReader struct {
	r      *bufio.Reader
	again  []byte // lines that were put back, and come first
	next   []byte // empty if it is yet to be read
	number int    // of the next line
	err    error
}

func newLineReader(r io.Reader) *lineReader {
	return &lineReader{r: bufio.NewReaderSize(r, bufferBytes), number: 1}
}

// peek returns the next line, or nil at the end or after an error. It cuts one short
// that is too long to be parsed.
func (l *lineReader) peek() []byte {
	if len(l.next) == 0 {
		for line := range bytes.Lines(l.again) {
			l.next, l.again = append(l.next, line...), l.again[len(line):]
			break
		}
	}
	for l.err == nil && !bytes.HasSuffix(l.next, []byte("\n")) && len(l.next) <= maxYAMLBytes {
		part, err := l.r.ReadSlice('\n')
		l.next = append(l.next, part...)
		if errors.Is(err, io.EOF) {
			break
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			l.err = err
		}
	}
	if len(l.next) == 0 || l.err != nil {
		return nil
	}
	return l.next
}

// takeUntil takes the next line, and those after it up to one that ends them. It stops
// early when they are too long to be parsed.
func (l *lineReader) takeUntil(ends func(line []byte) bool) excerpt {
	e := excerpt{line: l.number}
	for line := l.peek(); line != nil && len(e.text) <= maxYAMLBytes && (len(e.text) == 0 || !ends(line)); line = l.peek() {
		e.text, l.next = append(e.text, line...), l.next[:0]
		l.number++
	}
	return e
}

// putBack undoes the last takeUntil.
func (l *lineReader) putBack(e excerpt) {
	l.again, l.next, l.number = append(append(e.text, l.next...), l.again...), l.next[:0], e.line
}
