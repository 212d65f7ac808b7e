package main

import (
	"bufio"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// A printer is the only way for a line to reach the terminal. It writes what is not printable as
// a \u escape, which JSON reads back, so that no name or label can move the
// cursor, reverse the text or forge a line. A failed write shows in Flush.
type printer struct{ w *bufio.Writer }

// linef prints one line, whatever the arguments hold.
func (p printer) linef(format string, args ...any) {
	_, _ = fmt.Fprintln(p.w, escape(fmt.Sprintf(format, args...)))
}

func escape(text string) string {
	var line strings.Builder
	line.Grow(len(text))
	for _, r := range text {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	return line.String()
}

// lines prints a text whose line breaks are the command's own.
func (p printer) lines(text string) {
	for line := range strings.Lines(text) {
		p.linef("%s", strings.TrimSuffix(line, "\n"))
	}
}
