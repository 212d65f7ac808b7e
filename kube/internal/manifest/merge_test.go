package manifest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	kubectl "sigs.k8s.io/yaml"
)

// randomMapping has some keys and merges, in any order. The anchors m0 and so on exist.
func randomMapping(r *rand.Rand, anchors, depth int) string {
	source := func() string {
		if anchors > 0 && r.IntN(3) > 0 {
			return fmt.Sprintf("*m%d ", r.IntN(anchors))
		}
		return randomMapping(r, anchors, depth+1)
	}
	var entries []string
	for _, key := range r.Perm(6)[:r.IntN(5)] {
		switch {
		case key < 4 || depth == 2:
			entries = append(entries, fmt.Sprintf("k%d: %d", key, r.IntN(1000)))
		case r.IntN(2) == 0:
			entries = append(entries, "<<: "+source())
		default:
			entries = append(entries, "<<: ["+source()+", "+source()+"]")
		}
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

func TestMergesAreThoseOfKubectl(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		var text strings.Builder
		for i := range 4 {
			fmt.Fprintf(&text, "m%d: &m%[1]d %s\n", i, randomMapping(r, i, 0))
		}
		want, err := kubectl.YAMLToJSON([]byte(text.String()))
		require.NoError(t, err)
		got, err := Documents(strings.NewReader(text.String()))
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got[0]), text.String())
	}
}
