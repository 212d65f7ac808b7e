package main

import (
	"fmt"
	"io"
	"time"
)

// progressInterval is how long a run stays silent, at first and between lines.
const progressInterval = 2 * time.Second

// A progress tells the user how far a long run has come. A short run prints
// nothing. It writes whole lines, which suit a log as well as a terminal.
type progress struct {
	w           io.Writer
	now         func() time.Time
	label       string
	done, total int
	last        time.Time // When the last line was written, or the run began.
}

// progress starts to follow a run of total steps.
func (s *settings) progress(label string, total int) *progress {
	return &progress{w: s.stderr, now: time.Now, label: label, total: total, last: time.Now()}
}

// advance records that n more steps are done.
func (p *progress) advance(n int) {
	p.done += n
	if now := p.now(); now.Sub(p.last) >= progressInterval {
		p.last = now
		// A run is not worth failing because its progress cannot be shown.
		_, _ = fmt.Fprintf(p.w, "%s: %d%%\n", p.label, 100*p.done/max(p.total, 1))
	}
}
