package golden

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUpdateRewritesOnlyTheOutputs(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cases.txt")
	require.NoError(t, os.WriteFile(path, []byte("=== stale\na\n--- want\nold\n\n=== new\nb\n"), 0o644))
	assert.Equal(t, []Case{{"stale", "a\n", "old\n"}, {"new", "b\n", ""}}, Cases(t, path))

	defer func(was bool) { *update = was }(*update)
	*update = true
	Run(t, path, func(_ *testing.T, input string) string { return strings.ToUpper(input) })
	assert.Equal(t, []Case{{"stale", "a\n", "A\n"}, {"new", "b\n", "B\n"}}, Cases(t, path))
}
