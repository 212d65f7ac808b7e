package ledger_test

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/ledger"
)

type amounts = map[string]int64

// A cluster stands in for a snapshot. Its nodes are just their names.
type cluster struct{ ledger.Handle[string, pod] }

type pod struct {
	ledger.Meta
	ledger.PodRecord
}

// model reads pods that have no terms. Package snapshot tests those that have.
type model struct{ ledger.Model[string, pod] }

func (model) Meta(p *pod) ledger.Meta        { return p.Meta }
func (model) Record(p *pod) ledger.PodRecord { return p.PodRecord }

func (c *cluster) read() *ledger.Store[string, pod]  { return ledger.Read(c) }
func (c *cluster) write() ledger.Writer[string, pod] { return ledger.Write(&c.Handle, model{}) }

// labels parses "key=value key=value".
func labels(text string) map[string]string {
	parsed := map[string]string{}
	for _, label := range strings.Fields(text) {
		key, value, _ := strings.Cut(label, "=")
		parsed[key] = value
	}
	return parsed
}

func (c *cluster) setNode(name, labelText string, allocatable amounts) {
	c.write().SetNode(&name, ledger.ID{Name: name}, labels(labelText), "", allocatable)
}

func (c *cluster) addPod(name, labelText string, record ledger.PodRecord) {
	namespace, name, _ := strings.Cut(name, "/")
	c.write().SetPod(&pod{ledger.Meta{Namespace: namespace, Name: name, Labels: labels(labelText)}, record})
}

func (c *cluster) slot(name string) ledger.Slot {
	slot, _ := c.read().Slot(name)
	return slot
}

func (c *cluster) names(slots []ledger.Slot) string {
	var names []string
	for _, slot := range slots {
		names = append(names, c.read().Name(slot))
	}
	return strings.Join(names, " ")
}

// racks has a rack name that is used in two blocks, and nodes that arrive out of
// order, so that their slots are not in order of name.
func racks() *cluster {
	c := new(cluster)
	c.setNode("e", "host=e", amounts{"cpu": 16})
	c.setNode("c", "host=c block=1 rack=1", amounts{"cpu": 4})
	c.setNode("d", "host=d block=2 rack=1", amounts{"cpu": 8})
	c.setNode("b", "host=b block=1 rack=2", amounts{"cpu": 2})
	c.setNode("a", "host=a block=1 rack=1", amounts{"cpu": 1})
	return c
}

func TestAroundIsThePartOfSplit(t *testing.T) {
	c := racks()
	all, cpu := c.read().Cluster(), c.read().Resource("cpu")
	for keys, want := range map[string][]string{
		"":                {"a b c d e"},
		"rack":            {"a c d", "b"},
		"block rack":      {"a c", "b", "d"},
		"rack block rack": {"a c", "d", "b"},
	} {
		var got []string
		for _, part := range all.Split(strings.Fields(keys)...) {
			got = append(got, c.names(part.Nodes()))
			around := all.Around(part.Nodes()[0], strings.Fields(keys)...)
			assert.Equal(t, part.Nodes(), around.Nodes())
			assert.Equal(t, part.Free(cpu), around.Free(cpu))
			assert.Equal(t, part.Nodes(), slices.DeleteFunc(slices.Clone(all.Nodes()), func(s ledger.Slot) bool { return !part.Contains(s) }))
		}
		assert.Equal(t, want, got, keys)
	}
	assert.Nil(t, all.Around(c.slot("e"), "rack"))

	second := all.Around(c.slot("d"), "block")
	assert.Equal(t, "d", c.names(second.Around(c.slot("a"), "rack").Nodes()), "a node outside names a rack inside")
	assert.Nil(t, second.Around(c.slot("b"), "rack"))
	assert.Nil(t, second.Around(c.slot("a"), "block"))
}

func TestColumnsFollowTheNodes(t *testing.T) {
	c := racks()
	perNode := func(key string) bool { return c.read().PerNode(c.read().Column(key)) }
	assert.True(t, perNode("host"))
	assert.False(t, perNode("rack"))

	c.setNode("b", "host=a", nil)
	assert.False(t, perNode("host"), "two nodes share a value")
	assert.Equal(t, ledger.NoLabel, c.read().Label("rack", "2"))
	assert.Equal(t, ledger.NoLabel, c.read().Column("rack").Of(c.slot("b")))

	for _, name := range []string{"a", "b", "c"} {
		c.write().RemoveNode(c.slot(name))
	}
	assert.True(t, perNode("host"))
	assert.False(t, perNode("rack"), "a node lacks the key")
}

func TestASlotIsKeptForItsPodsAndThenUsedAgain(t *testing.T) {
	c := new(cluster)
	c.addPod("m/p", "", ledger.PodRecord{Node: "a", Requests: amounts{"cpu": 3}, Draws: amounts{"cpu": 2}})
	c.setNode("a", "", amounts{"cpu": 4})
	assert.EqualValues(t, 1, c.read().Resource("cpu").Free(c.slot("a")))
	assert.EqualValues(t, 5, c.read().Resource("cpu").Consumed(c.slot("a")))

	c.write().RemoveNode(c.slot("a"))
	require.True(t, c.write().RemovePod("m", "p"))
	c.setNode("b", "", amounts{"cpu": 4})
	assert.Equal(t, 1, c.read().Slots())
	assert.EqualValues(t, 4, c.read().Resource("cpu").Free(c.slot("b")))
	assert.Equal(t, "b", *c.read().Node(c.slot("b")))
}

func TestForksStayApart(t *testing.T) {
	parent, child := racks(), new(cluster)
	ledger.Fork(&child.Handle, &parent.Handle)
	parent.write().RemoveNode(parent.slot("a"))
	child.setNode("f", "", nil)
	assert.Equal(t, "b c d e", parent.names(parent.read().Cluster().Nodes()))
	assert.Equal(t, "a b c d e f", child.names(child.read().Cluster().Nodes()))
}

func TestTentativeViewsLeaveTheTableAlone(t *testing.T) {
	c := racks()
	table, d := &c.read().Table, c.slot("d")
	cpu := table.Resource("cpu")
	taken := ledger.Taken{Resources: []*ledger.Resource{cpu}, Amounts: []int64{4}}

	held := table.Holding([]ledger.Hold{{Slot: d, Requests: amounts{"cpu": 4}}})
	assert.EqualValues(t, 27, held.Cluster().Free(held.Resource("cpu")))
	assert.Equal(t, held.Cluster().Room(), table.Cluster().After(taken).Room())

	view := ledger.View(table, c.read().Node(d), d, taken)
	assert.Equal(t, "d", *view.Node())
	assert.EqualValues(t, 4, view.Free("cpu"))
	assert.Zero(t, view.Free("memory"))
	assert.Equal(t, held.Room(d), view.Room())

	assert.EqualValues(t, 31, table.Cluster().Free(cpu))
	assert.Equal(t, 7, table.Cluster().Holds(cpu, 4))
}

func TestRoomRanksAcceleratorsThenCPUThenMemory(t *testing.T) {
	c := new(cluster)
	c.setNode("gpu", "", amounts{"gpu": 1})
	c.setNode("cpu", "", amounts{"cpu": math.MaxInt64})
	c.setNode("twin2", "", amounts{"cpu": 1})
	c.setNode("twin1", "", amounts{"cpu": 1})
	c.setNode("memory", "", amounts{"memory": math.MaxInt64})
	c.setNode("other", "", amounts{"pods": 9, "ephemeral-storage": 9, "hugepages-2Mi": 9, "attachable-volumes-csi": 9})
	first := func(n int, walk ledger.Walk) string {
		return c.names(walk.Append(walk.Append(walk.Append(nil, 1), 3), n))
	}
	table := c.read()
	oneCPU := table.Room(c.slot("twin1"))
	assert.Equal(t, "other memory twin1 twin2 cpu gpu", first(9, table.Walk(0, false)))
	assert.Equal(t, "gpu cpu twin1 twin2 memory other", first(9, table.Walk(0, true)))
	assert.Equal(t, "twin1 twin2 cpu", first(3, table.Walk(oneCPU, false)))
	assert.Equal(t, "gpu cpu twin1 twin2", first(9, table.Walk(oneCPU, true)))
	assert.Equal(t, "gpu cpu twin1", first(3, table.Walk(oneCPU, true)))
}

func TestRoomNeverFallsWhenAResourceGrows(t *testing.T) {
	c := new(cluster)
	c.setNode("a", "", amounts{"gpu": 1, "fpga": 1, "cpu": 1, "memory": 1})
	for _, growing := range []func(*ledger.Resource) bool{
		(*ledger.Resource).Accelerator,
		func(r *ledger.Resource) bool { return r.Name() == "cpu" },
		func(r *ledger.Resource) bool { return r.Name() == "memory" },
	} {
		var rooms []ledger.Room
		for bit := range 63 {
			for _, amount := range []int64{1 << bit, 1<<bit | (1<<bit - 1)} {
				rooms = append(rooms, c.read().RoomOf(func(r *ledger.Resource) int64 {
					if growing(r) {
						return amount
					}
					return 1
				}))
			}
		}
		assert.True(t, slices.IsSorted(rooms), "%v", rooms)
		assert.Less(t, rooms[0], rooms[len(rooms)-1])
	}
}

func TestPodLookups(t *testing.T) {
	c := racks()
	port := func(text string) []ledger.Tag { return []ledger.Tag{{Kind: ledger.HostPort, Text: text}} }
	c.addPod("m/q", "", ledger.PodRecord{Node: "b", MoreTags: port("80")})
	c.addPod("m/p", "app=web", ledger.PodRecord{Node: "a", MoreTags: port("80")})
	c.addPod("m/r", "app=web", ledger.PodRecord{Node: "gone", MoreTags: port("8080")})
	c.addPod("n/s", "app=web", ledger.PodRecord{})
	c.addPod("n/t", "app=db", ledger.PodRecord{Node: "a"})
	store := c.read()
	names := func(pods iter.Seq[ledger.StoredPod[pod]]) string {
		var names []string
		for r := range pods {
			names = append(names, r.Pod.Name)
		}
		slices.Sort(names)
		return strings.Join(names, "")
	}
	assert.Equal(t, "pq", names(slices.Values(store.Tagged(port("80")[0]))))
	assert.Equal(t, "p", names(store.Find(ledger.Query{Labels: []ledger.LabelIn{{Key: "app", Values: []string{"web"}}}})), "only pods on present nodes")
	assert.Equal(t, "pt", names(store.Find(ledger.Query{Labels: []ledger.LabelIn{{Key: "app"}}})))
	assert.Equal(t, "t", names(store.Find(ledger.Query{Namespaces: []string{"n"}})))

	next, ok := store.NextKey(ledger.PodKey("m", "q"))
	assert.True(t, ok)
	assert.Equal(t, ledger.PodKey("m", "q"), next)
}

func TestTheKeysOfAJobAreTogether(t *testing.T) {
	first, second, other := ledger.PodKey("m", "job-0"), ledger.PodKey("m", "job-x7k2p"), ledger.PodKey("m", "jab-0")
	assert.NotEqual(t, first, second)
	assert.Equal(t, first>>32, second>>32)
	assert.NotEqual(t, first>>32, other>>32)
}

func TestNamespacesAndLimits(t *testing.T) {
	store := new(cluster).write()
	store.SetNamespace("ml", labels("team=a"))
	assert.Equal(t, labels("team=a"), store.Namespace("ml"))
	store.SetNamespace("ml", nil)
	assert.Empty(t, store.Namespace("ml"))

	for i, name := range []string{"c", "b", "a", "c"} {
		store.SetLimit(name, ledger.Limit{Max: int64(i)})
	}
	assert.True(t, store.RemoveLimit("b"))
	var maxima []int64
	for _, limit := range store.Limits() {
		maxima = append(maxima, limit.Max)
	}
	assert.Equal(t, []int64{2, 3}, maxima)
}

func TestMostFreedIsNoLessThanTheRequests(t *testing.T) {
	c := racks()
	for i, requests := range []amounts{
		{"cpu": 1000, "gpu": 2, "memory": 1}, {"cpu": 1, "gpu": 1, "fpga": 4}, {"cpu": math.MaxInt64, "gpu": 1 << 15, "fpga": 1 << 15},
	} {
		c.addPod(fmt.Sprint("m/", i), "", ledger.PodRecord{Node: "a", Requests: requests})
	}
	frees := func(resource string) (sums []int64) {
		for pods := range 4 {
			sums = append(sums, ledger.MostFreed(c.read().BoundPods(c.slot("a"))[:pods], c.read().Resource(resource)))
		}
		return sums
	}
	assert.Equal(t, []int64{0, 2, 7, math.MaxInt64}, frees("gpu"))
	assert.Equal(t, []int64{0, 1008, 1024, math.MaxInt64}, frees("cpu"))
	assert.Equal(t, int64(math.MaxInt64), frees("memory")[1])
}

func TestFewestTakesTheLargestFirst(t *testing.T) {
	c := racks()
	for i, gpus := range []int64{1, 4, 0, 2} {
		c.addPod(fmt.Sprint("m/", i), "", ledger.PodRecord{Node: "a", Requests: amounts{"gpu": gpus, "memory": 1}})
	}
	bound := c.read().BoundPods(c.slot("a"))
	var pods []int
	for amount := range int64(7) {
		pods = append(pods, ledger.FewestToFree(bound, c.read().Resource("gpu"), amount+1))
	}
	assert.Equal(t, []int{1, 1, 1, 1, 2, 2, 3}, pods)
	assert.Equal(t, 1, ledger.FewestToFree(bound, c.read().Resource("memory"), 4), "they do not say their memory")
}
