package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

// A csvRow is one line of a CSV file, read by column name. Its methods keep the
// first bad cell in err, so that a caller reads a whole row and checks nothing.
type csvRow struct {
	columns map[string]int
	cells   []string
	err     error
}

// readCSV calls each for every row of a file whose header has the required
// columns. It stops at the first row that fails, and names the file and line.
// A byte-order mark, CRLF line ends and spaces around cells are ignored.
func readCSV(path string, required []string, each func(*csvRow)) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\uFEFF"))))
	header, err := reader.Read()
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: the file is empty", path)
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	row := csvRow{columns: make(map[string]int)}
	for i, name := range header {
		row.columns[strings.TrimSpace(name)] = i
	}
	for _, name := range required {
		if _, ok := row.columns[name]; !ok {
			return fmt.Errorf("%s: no column %q", path, name)
		}
	}
	for {
		cells, err := reader.Read()
		switch {
		case errors.Is(err, io.EOF) && row.cells == nil:
			return fmt.Errorf("%s: no rows after the header", path)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		}
		row.cells = cells
		each(&row)
		if row.err != nil {
			line, _ := reader.FieldPos(0)
			return fmt.Errorf("%s:%d: %w", path, line, row.err)
		}
	}
}

// failf marks the row as bad, unless it already is.
func (r *csvRow) failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// text returns a cell, or "" if the file has no such column.
func (r *csvRow) text(column string) string {
	if i, ok := r.columns[column]; ok {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

// integer returns a cell that must be a whole number from low to high.
func (r *csvRow) integer(column string, low, high int64) int64 {
	n, err := strconv.ParseInt(r.text(column), 10, 64)
	if err != nil || n < low || n > high {
		r.failf("%s is %q; want a whole number from %d to %d", column, r.text(column), low, high)
		return low
	}
	return n
}
