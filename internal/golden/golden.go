// Package golden runs test cases that are kept as text. A file holds any number
// of cases, each of this form:
//
//	=== a title
//	the input
//	--- want
//	the output
//
// With the flag -update, a test rewrites each output with what it got.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the outputs in golden files")

const (
	titleMark = "\n=== "
	wantMark  = "--- want\n"
)

// A Case is one input and the output that it must give.
type Case struct{ Title, Input, Want string }

// Cases returns the cases of all files that match the pattern.
func Cases(tb testing.TB, pattern string) (cases []Case) {
	tb.Helper()
	for _, path := range glob(tb, pattern) {
		cases = append(cases, read(tb, path)...)
	}
	return cases
}

// Run runs a subtest for each case of the files that match the pattern.
func Run(t *testing.T, pattern string, output func(t *testing.T, input string) string) {
	t.Helper()
	for _, path := range glob(t, pattern) {
		cases := read(t, path)
		for i, c := range cases {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txt")+"/"+c.Title, func(t *testing.T) {
				cases[i].Want = output(t, c.Input)
				if !*update {
					assert.Equal(t, c.Want, cases[i].Want, "%s; if this is meant, run with -update", path)
				}
			})
		}
		if *update {
			write(t, path, cases)
		}
	}
}

func glob(tb testing.TB, pattern string) []string {
	tb.Helper()
	paths, err := filepath.Glob(pattern)
	require.NoError(tb, err)
	require.NotEmpty(tb, paths, "no file matches %s", pattern)
	return paths
}

func read(tb testing.TB, path string) (cases []Case) {
	tb.Helper()
	data, err := os.ReadFile(path)
	require.NoError(tb, err)
	parts := strings.Split("\n"+string(data), titleMark)
	require.Empty(tb, parts[0], "%s must begin with a title", path)
	for _, part := range parts[1:] {
		title, body, _ := strings.Cut(strings.TrimRight(part, "\n")+"\n", "\n")
		input, want, _ := strings.Cut(body, wantMark)
		cases = append(cases, Case{title, input, want})
	}
	return cases
}

func write(tb testing.TB, path string, cases []Case) {
	tb.Helper()
	var text strings.Builder
	for _, c := range cases {
		text.WriteString(titleMark + c.Title + "\n" + c.Input + wantMark + c.Want)
	}
	require.NoError(tb, os.WriteFile(path, []byte(text.String()[1:]), 0o644))
}
