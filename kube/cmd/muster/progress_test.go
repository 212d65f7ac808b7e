package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestProgressIsShownOnlyOnATerminal(t *testing.T) {
	r := strings.NewReader("")
	assert.Same(t, r, newProgress(new(strings.Builder)).follow("in", r))
}

func TestProgressRewritesOneLineAndClearsIt(t *testing.T) {
	var terminal strings.Builder
	var now time.Time
	p := &progress{terminal: &terminal, now: func() time.Time { return now }}
	r := p.follow("dir/a\x1b.json", strings.NewReader(strings.Repeat(" ", 4<<20)))
	for range 4 {
		now = now.Add(progressInterval / 2)
		_, err := io.ReadFull(r, make([]byte, 1<<20))
		require.NoError(t, err)
	}
	p.clear()
	const half, all = `muster: reading a\u001b.json: 2 MiB (50%)`, `muster: reading a\u001b.json: 4 MiB (100%)`
	assert.Equal(t, "\r"+half+"\r\r"+all+"\r\r"+strings.Repeat(" ", len(all))+"\r", terminal.String())
}
