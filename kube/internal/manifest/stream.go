// Package manifest turns YAML and JSON files into Go values, and says which
// field is to blame when it cannot. It holds only a small part of a file at a time.
package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxObjects limits the objects of an input, and so the documents of a file.
const MaxObjects = 500_000

const (
	maxFileBytes  = 4 << 30  // Kubernetes' largest cluster is 1.6 GB as kubectl prints it
	maxValueBytes = 32 << 20 // of what a decoder is asked for at once
	bufferBytes   = 64 << 10
)

var (
	errTooLarge         = fmt.Errorf("is larger than %d GiB", maxFileBytes>>30)
	errTooManyDocuments = fmt.Errorf("has more than %d documents", MaxObjects)
)

// jsonStart matches the first key of a JSON file.
var jsonStart = regexp.MustCompile(`^[\s[]*\{\s*"`)

// Lenient are the options that leave repeated keys and bad UTF-8 for [Decode] to judge.
var Lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// EachDocument calls read for each document of a YAML or JSON stream, and read must
// take one value from the decoder. An empty document is null.
func EachDocument(r io.Reader, read func(*Decoder) error) error {
	if Size(r) > maxFileBytes {
		return errTooLarge
	}
	r = &limitedReader{r: r, limit: func() int64 { return maxFileBytes }, err: errTooLarge}
	text := transform.NewReader(bufio.NewReaderSize(r, bufferBytes), unicode.BOMOverride(transform.Nop))
	// YAML would read one JSON value too, but slowly, and not several in a row. What is
	// JSON for longer than a YAML document may be can be nothing else.
	start, err := io.ReadAll(io.LimitReader(text, maxYAMLBytes+1))
	if err != nil {
		return err
	}
	r = io.MultiReader(bytes.NewReader(start), text)
	notJSON := checkJSON(start)
	if notJSON == nil || len(start) > maxYAMLBytes && errors.Is(notJSON, io.ErrUnexpectedEOF) {
		return eachValue(r, read)
	}
	meantAsJSON := jsonStart.Match(start) && !bytes.Contains(start, []byte("\n---"))
	next, stop := iter.Pull2(yamlToJSON(r))
	defer stop()
	err = eachValue(&pieceReader{next: next}, read)
	// As YAML, the fault of such a file shows late, or not before the file is too long.
	if _, notYAML := errors.AsType[*yamlSyntaxError](err); meantAsJSON && (notYAML || errors.Is(err, errLongDocument)) {
		return locate(notJSON, &lineCounter{chunk: start})
	}
	return err
}

// Documents returns, as JSON, the documents of a small stream that are not empty.
func Documents(r io.Reader) (documents [][]byte, err error) {
	err = EachDocument(r, func(d *Decoder) error {
		document, err := d.ReadValue()
		if err == nil && document.Kind() != 'n' {
			documents = append(documents, document.Clone())
		}
		return err
	})
	return documents, err
}

// Size returns the size of a file, or of a reader that knows it, and zero for a pipe.
func Size(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Size() int64 }:
		return r.Size()
	case fs.File:
		if info, err := r.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return 0
}

// checkJSON returns nil if text is any number of JSON values.
func checkJSON(text []byte) error {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text), Lenient...); ; {
		_, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func eachValue(r io.Reader, read func(*Decoder) error) error {
	lines := &lineCounter{r: r}
	source := &limitedReader{r: lines, err: fmt.Errorf("has a value of more than %d MiB", maxValueBytes>>20)}
	decoder := &Decoder{jsontext.NewDecoder(source, Lenient...), lines}
	source.limit = func() int64 { return decoder.InputOffset() + maxValueBytes }
	for count := 0; decoder.PeekKind() != 0; count++ {
		if count == MaxObjects {
			return errTooManyDocuments
		}
		if err := read(decoder); err != nil {
			return locate(source.cause(err), lines)
		}
	}
	_, err := decoder.ReadToken()
	if !errors.Is(err, io.EOF) {
		return locate(source.cause(err), lines)
	}
	return nil
}

// A limitedReader fails once it has passed a limit, which may move.
type limitedReader struct {
	r     io.Reader
	limit func() int64
	err   error // to fail with

	count  int64
	failed error
}

func (l *limitedReader) Read(p []byte) (n int, err error) {
	if l.count > l.limit() {
		err = l.err
	} else {
		n, err = l.r.Read(p[:min(len(p), bufferBytes)])
	}
	l.count += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		l.failed = err
	}
	return n, err
}

// cause returns the reader's own error in place of a decoder's account of it.
func (l *limitedReader) cause(err error) error {
	if l.failed != nil && errors.Is(err, l.failed) {
		return l.failed
	}
	return err
}

// locate words a fault of syntax without the decoder's name and its path, which may be
// garbled in a stream.
func locate(err error, lines *lineCounter) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: json: byte %d: %w", lines.at(syntax.ByteOffset), syntax.ByteOffset, syntax.Err)
	}
	return err
}

// A pieceReader reads the pieces of a text, up to the first error.
type pieceReader struct {
	next  func() ([]byte, error, bool)
	piece []byte
	err   error
}

func (r *pieceReader) Read(p []byte) (int, error) {
	for len(r.piece) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		var more bool
		r.piece, r.err, more = r.next()
		if !more {
			r.err = io.EOF
		}
	}
	n := copy(p, r.piece)
	r.piece = r.piece[n:]
	return n, nil
}
