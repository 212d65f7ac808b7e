package main

import (
	"context"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/chart"
)

// simulate returns what a command prints.
func simulate(args ...string) (string, error) {
	var out strings.Builder
	err := run(context.Background(), args, &out, io.Discard)
	return out.String(), err
}

func TestBadArgumentsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"":                      "no command given",
		"replay":                `unknown command "replay"`,
		"openb --seeds 0":       "--seeds is 0",
		"openb -o yaml":         `-o is "yaml"`,
		"openb --speed 3":       "-speed",
		"openb default":         `unexpected argument "default"`,
		"openb --pods cpu250":   "--pods needs --data",
		"openb --policy tetris": `"tetris" is not one of`,
	} {
		_, err := simulate(strings.Fields(args)...)
		require.ErrorContains(t, err, want)
	}
}

func TestHelpListsSharedAndOwnFlags(t *testing.T) {
	out, err := simulate("openb", "--help")
	require.NoError(t, err)
	assert.Contains(t, out, "-seeds")
	assert.Contains(t, out, "-policy")
}

func TestAReportIsATableAndAChartWithItsTextEscaped(t *testing.T) {
	const name = `<b>"R&D"</b>`
	r := report{
		table: table{title: "Title", header: []string{"policy", "score"}, notes: []string{"Note."}},
		chart: chart.Chart{Title: name, Series: []chart.Series{{Name: "flat", Points: []chart.Point{{X: 1, Y: 5}, {X: 2, Y: 5}}}}},
	}
	r.table.add("several", sample{1, 2, 3}.format(1))
	r.table.add("one", sample{4}.format(1))
	var out strings.Builder
	path := filepath.Join(t.TempDir(), "chart.svg")
	require.NoError(t, r.write(&out, &settings{svg: path}))
	assert.Equal(t, "Title\n\npolicy    score\nseveral   2.0 ± 1.0\none       4.0\n\nNote.\n", out.String())

	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var picture struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(data, &picture))
	assert.Subset(t, picture.Texts, []string{name, "flat", "5"})
	assert.NotContains(t, string(data), "NaN")
}

func TestControlCharactersCannotReachTheTerminal(t *testing.T) {
	var out strings.Builder
	require.NoError(t, (&table{title: "a\x1b[2Jb"}).write(&out))
	assert.Contains(t, out.String(), "a\ufffd[2Jb")
}

func TestProgressIsSilentUntilARunIsLong(t *testing.T) {
	var out strings.Builder
	var now time.Time
	p := progress{w: &out, now: func() time.Time { return now }, label: "run", total: 4}
	for range 4 {
		now = now.Add(progressInterval / 2)
		p.advance(1)
	}
	assert.Equal(t, "run: 50%\nrun: 100%\n", out.String())
}
