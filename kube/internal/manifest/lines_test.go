package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLinesAbove(t *testing.T) {
	const document = `{"a": 1,
		"a.b": {
			"c": 2},
		"list":
		[0,
			{
			"k":
				3}],
		"twice": 1,
		"twice": 2}`
	for path, want := range map[string]int{
		"": 0, "a": 0, "absent": 0, "a.b": 1, "a.b.c": 2, "a.b.absent": 1, "list": 3, "list[0]": 4, "list[1]": 5, "list[1].k": 7, "list[10]": 3, "twice": 9,
	} {
		assert.Equal(t, want, LinesAbove([]byte(document), path), path)
		assert.Equal(t, want, LinesAbove(Unindent([]byte(document)), path), path)
	}
}

func TestDecoderCountsLinesAcrossChunks(t *testing.T) {
	const count = 30_000
	for _, text := range []string{"[\n" + strings.Repeat("\"some text\",\n", count-1) + "0]", "# YAML\n" + strings.Repeat("- some text\n", count)} {
		require.NoError(t, EachDocument(strings.NewReader(text), func(d *Decoder) error {
			_, err := d.ReadToken()
			for i := 0; i < count && err == nil; i++ {
				_, err = d.ReadValue()
				require.Equal(t, i+2, d.Line())
			}
			require.NoError(t, err)
			_, err = d.ReadToken()
			return err
		}))
	}
}
