package ledger_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/ledger"
)

// Each pattern but the last uses up the ordinals in one place, again and again.
func TestNodesStayInOrderOfNameHoweverTheyArrive(t *testing.T) {
	const nodes = 1500
	rng := rand.New(rand.NewPCG(0, 0))
	for pattern, number := range map[string]func(i int) int{
		"falling":            func(i int) int { return nodes - i },
		"rising in a gap":    func(i int) int { return (i + nodes - 1) % nodes },
		"towards the middle": func(i int) int { return i/2 + i%2*(nodes-i) },
		"at random":          func(int) int { return rng.IntN(nodes) },
	} {
		c, cpus := new(cluster), map[string]int64{}
		for i := range nodes {
			name := fmt.Sprintf("%04d", number(i))
			cpus[name] = rng.Int64N(3)
			if c.setNode(name, "", amounts{"cpu": cpus[name]}); i%7 == 6 {
				c.write().RemoveNode(c.slot(name))
				delete(cpus, name)
			}
		}
		want := slices.Sorted(maps.Keys(cpus))
		require.Equal(t, strings.Join(want, " "), c.names(c.read().Cluster().Nodes()), pattern)

		for sign, roomiest := range map[int64]bool{1: false, -1: true} {
			slices.SortStableFunc(want, func(a, b string) int { return int(sign * (cpus[a] - cpus[b])) })
			walk := c.read().Walk(0, roomiest)
			var got []ledger.Slot
			for size := 1; size <= 2*nodes; size += 1 + rng.IntN(100) {
				got = walk.Append(got, size)
			}
			require.Equal(t, strings.Join(want, " "), c.names(got), pattern)
		}
	}
}

func TestAWalkMissesNoNodeThatHoldsTheRequest(t *testing.T) {
	rng := rand.New(rand.NewPCG(0, 0))
	draw := func() amounts { return amounts{"gpu": rng.Int64N(3), "cpu": rng.Int64N(9), "memory": rng.Int64N(3)} }
	c := new(cluster)
	for i := range 1000 {
		c.setNode(fmt.Sprint(i), "", draw())
	}
	table := c.read()
	for range 50 {
		request := draw()
		room := table.RoomOf(func(r *ledger.Resource) int64 { return request[r.Name()] })
		short := func(slot ledger.Slot) bool {
			return slices.ContainsFunc(table.Resources(), func(r ledger.Resource) bool { return r.Free(slot) < request[r.Name()] })
		}
		for _, roomiest := range []bool{false, true} {
			all, some := table.Walk(0, roomiest), table.Walk(room, roomiest)
			want := slices.DeleteFunc(all.Append(nil, table.Slots()), short)
			require.Equal(t, want, slices.DeleteFunc(some.Append(some.Append(nil, rng.IntN(99)), table.Slots()), short))
		}
	}
}

func TestPodsWithEqualKeysAreToldApart(t *testing.T) {
	seen := map[ledger.Key]string{}
	var first, second string
	for i := 0; first == ""; i++ {
		second = fmt.Sprintf("job-%x", uint64(i)*0x9e3779b97f4a7c15)
		first, seen[ledger.PodKey("", second)] = seen[ledger.PodKey("", second)], second
	}
	c := new(cluster)
	has := func(name string) bool {
		pod, ok := c.read().Pod("", name)
		return ok && pod.Pod.Name == name
	}
	c.addPod("/"+first, "", ledger.PodRecord{})
	require.Equal(t, []bool{true, false}, []bool{has(first), has(second)})
	c.addPod("/"+second, "", ledger.PodRecord{})
	require.Equal(t, []bool{true, true}, []bool{has(first), has(second)})
	c.write().RemovePod("", first)
	require.Equal(t, []bool{false, true}, []bool{has(first), has(second)})
}
