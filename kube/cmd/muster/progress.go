package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/kube/internal/manifest"
)

// progressInterval is also how long reading may take without a word.
const progressInterval = 500 * time.Millisecond

// progress keeps one line of a terminal up to date while the input is read.
type progress struct {
	terminal io.Writer // nil if there is none
	now      func() time.Time

	last  time.Time // when the line was written, or the command began
	width int       // of the line
}

func newProgress(stderr io.Writer) *progress {
	p := &progress{now: time.Now, last: time.Now()}
	if file, ok := stderr.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.terminal = file
	}
	return p
}

// follow returns a reader of r that shows how far it has come.
func (p *progress) follow(name string, r io.Reader) io.Reader {
	if p.terminal == nil {
		return r
	}
	return &followedReader{r: r, progress: p, name: escape(filepath.Base(name)), size: manifest.Size(r)}
}

// show replaces the line. A terminal that cannot be written is no reason to stop.
func (p *progress) show(line string) {
	_, _ = fmt.Fprintf(p.terminal, "\r%-*s\r", p.width, line)
	p.last, p.width = p.now(), len(line)
}

func (p *progress) clear() {
	if p.width > 0 {
		p.show("")
	}
}

type followedReader struct {
	r           io.Reader
	progress    *progress
	name        string
	count, size int64
}

func (f *followedReader) Read(b []byte) (int, error) {
	n, err := f.r.Read(b)
	f.count += int64(n)
	if p := f.progress; p.now().Sub(p.last) >= progressInterval {
		line := fmt.Sprintf("muster: reading %.40s: %d MiB", f.name, f.count>>20)
		if f.size > 0 {
			line += fmt.Sprintf(" (%d%%)", 100*f.count/f.size)
		}
		p.show(line)
	}
	return n, err
}

// Size lets a file that is too large be refused before it is read.
func (f *followedReader) Size() int64 { return f.size }
