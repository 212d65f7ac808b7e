package manifest

import (
	"bytes"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var newline = []byte("\n")

// A Decoder reads a YAML or JSON file as JSON, and knows its line in the file.
type Decoder struct {
	*jsontext.Decoder
	lines *lineCounter
}

// Line returns the line, from 1, on which the last token or value that was read ends.
func (d *Decoder) Line() int { return d.lines.at(d.InputOffset()) }

// A lineCounter counts the lines of what is read through it, and looks at each byte once. A decoder
// reads on only when it has run out, so the last chunk is all that must be kept.
type lineCounter struct {
	r      io.Reader
	memory []byte
	chunk  []byte // what is not yet counted
	offset int64  // of chunk
	breaks int    // before chunk
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if n > 0 {
		c.at(c.offset + int64(len(c.chunk)))
		c.memory = append(c.memory[:0], p[:n]...)
		c.chunk = c.memory
	}
	return n, err
}

// at returns the line of an offset. One that it has passed counts as the latest.
func (c *lineCounter) at(offset int64) int {
	n := min(max(offset-c.offset, 0), int64(len(c.chunk)))
	c.breaks += bytes.Count(c.chunk[:n], newline)
	c.chunk, c.offset = c.chunk[n:], c.offset+n
	return c.breaks + 1
}

// Unindent returns a copy of valid JSON that has the same lines, without their indentation.
func Unindent(text []byte) []byte {
	unindented := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		unindented = append(unindented, bytes.TrimLeft(line, " \t")...)
	}
	return bytes.Clone(unindented)
}

// LinesAbove returns how many lines of a valid document are above the one that has a field, given
// as a path such as spec.containers[0].name. For a field that is missing it goes by the last on the
// way to it, and for one that is repeated by the last.
func LinesAbove(document []byte, path string) int {
	f := fieldFinder{decoder: jsontext.NewDecoder(bytes.NewBuffer(document), Lenient...), path: "." + path}
	f.visit(0)
	return bytes.Count(document[:f.offset], newline)
}

// A fieldFinder looks for the longest beginning of a path that a document has. A key may have
// dots, so several keys of one mapping may fit.
type fieldFinder struct {
	decoder *jsontext.Decoder
	path    string

	longest int   // the bytes of path
	offset  int64 // of where they lead
}

// visit reads a value that so many bytes of the path lead to.
func (f *fieldFinder) visit(matched int) {
	keyEnd := f.decoder.InputOffset()
	first, _ := f.decoder.ReadToken() // no read of a valid document fails
	kind := first.Kind()
	isList, isMapping := kind == '[', kind == '{'
	if matched >= f.longest {
		f.longest, f.offset = matched, f.decoder.InputOffset()
		if (isList || isMapping) && matched > 0 && f.path[matched-1] != ']' { // it may begin below its key
			f.offset = keyEnd
		}
	}
	if !isList && !isMapping {
		return
	}
	for i := 0; f.hasMore(); i++ {
		step := "[" + strconv.Itoa(i) + "]"
		if isMapping {
			key, _ := f.decoder.ReadToken()
			step = "." + key.String()
		}
		if rest, ok := strings.CutPrefix(f.path[matched:], step); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			f.visit(matched + len(step))
		} else {
			_ = f.decoder.SkipValue()
		}
	}
	_, _ = f.decoder.ReadToken()
}

// hasMore reports whether the list or mapping that is being read goes on.
func (f *fieldFinder) hasMore() bool {
	next := f.decoder.PeekKind()
	return next != ']' && next != '}' && next != 0
}
