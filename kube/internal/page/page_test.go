package page_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"

	"github.com/muster/muster/kube/internal/page"
	"github.com/muster/muster/snapshot"
)

const gpu = "nvidia.com/gpu"

func machine(name string, labels ...string) snapshot.Node {
	n := snapshot.Node{Name: name, Labels: map[string]string{}, Allocatable: snapshot.Resources{gpu: 8, snapshot.CPU: 96_000, snapshot.Pods: 110}}
	for pair := range slices.Chunk(labels, 2) {
		n.Labels[pair[0]] = pair[1]
	}
	return n
}

func running(name, node string, gpus int64) snapshot.Pod {
	return snapshot.Pod{Namespace: "ns", Name: name, Node: node, Requests: snapshot.Resources{gpu: gpus}}
}

func cluster(t *testing.T, nodes []snapshot.Node, pods ...snapshot.Pod) *snapshot.Snapshot {
	t.Helper()
	snap, err := snapshot.New(nodes, pods)
	require.NoError(t, err)
	return snap
}

// draw returns the page as a browser parses it, and its size.
func draw(t *testing.T, c page.Change) (*html.Node, int) {
	t.Helper()
	var out strings.Builder
	require.NoError(t, page.Write(&out, c))
	root, err := html.Parse(strings.NewReader(out.String()))
	require.NoError(t, err)
	return root, out.Len()
}

func attribute(n *html.Node, key string) string {
	if i := slices.IndexFunc(n.Attr, func(a html.Attribute) bool { return a.Key == key }); i >= 0 {
		return n.Attr[i].Val
	}
	return ""
}

// find returns the elements of a name or a class.
func find(root *html.Node, name string) (found []*html.Node) {
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && (n.Data == name || slices.Contains(strings.Fields(attribute(n, "class")), name)) {
			found = append(found, n)
		}
	}
	return found
}

func texts(elements []*html.Node) (all []string) {
	for _, e := range elements {
		var words []string
		for n := range e.Descendants() {
			if n.Type == html.TextNode {
				words = append(words, strings.Fields(n.Data)...)
			}
		}
		all = append(all, strings.Join(words, " "))
	}
	return all
}

// rows returns the text of each cell of a table of both sides, without the heading.
func rows(table *html.Node) (all [][]string) {
	for _, row := range find(table, "tr")[1:] {
		all = append(all, texts(append(find(row, "th"), find(row, "td")...)))
	}
	return all
}

func TestAPodHasOneEvent(t *testing.T) {
	snap := cluster(t, []snapshot.Node{machine("n1"), machine("n2"), machine("n3")}, running("a", "n1", 1), running("b", "n1", 1))
	root, _ := draw(t, page.Change{
		Before: snap, After: snap, Evicted: []page.Pod{{Namespace: "ns", Name: "b", From: "n2"}},
		Moved: []page.Pod{
			{Namespace: "ns", Name: "a", From: "n1", To: "n2", Wave: 1}, {Namespace: "ns", Name: "b", From: "n1", To: "n2", Wave: 1},
			{Namespace: "ns", Name: "a", From: "n2", To: "n3", Wave: 2},
		},
	})
	assert.Equal(t, []string{"Pods evicted: 1 ns/b from n1", "Pods moved: 1 ns/a from n1 to n3 in wave 2"}, texts(find(root, "details")))
}

func TestEveryEventIsDrawnOnItsSide(t *testing.T) {
	nodes := []snapshot.Node{machine("n10", "rack", "r1"), machine("n9", "rack", "r1"), machine("drained", "rack", "r2"), machine("removed", "rack", "r2")}
	ending := running("ending", "n10", 1)
	ending.Terminating = true
	pods := []snapshot.Pod{running("victim", "n9", 8), running("stays", "n10", 1), running("a", "drained", 2), running("b", "removed", 3), ending}
	nominated := running("train", "", 4)
	nominated.NominatedNode = "n9"
	grown := append(slices.Clone(nodes), machine("new"))

	for name, after := range map[string]*snapshot.Snapshot{
		"under way": cluster(t, grown, append(slices.Clone(pods), nominated, running("agent", "new", 1))...),
		"done": cluster(t, slices.Delete(slices.Clone(grown), 3, 4),
			running("train", "n9", 4), running("stays", "n10", 1), running("a", "n10", 2), running("b", "new", 3), running("agent", "new", 1)),
	} {
		t.Run(name, func(t *testing.T) {
			root, _ := draw(t, page.Change{
				Title: "muster drain", Summary: []string{"It can be done."},
				Before: cluster(t, nodes, pods...), After: after,
				Placed:  []page.Pod{{Namespace: "ns", Name: "train", To: "n9"}},
				Evicted: []page.Pod{{Namespace: "ns", Name: "victim", From: "n9"}},
				Moved:   []page.Pod{{Namespace: "ns", Name: "b", From: "removed", To: "new"}, {Namespace: "ns", Name: "a", From: "drained", To: "n10"}},
				Added:   []string{"new"}, Removed: []string{"removed"}, Drained: []string{"drained"},
				Refusals: []page.Refusal{{Subject: "ns/big", Result: "Unschedulable", Reason: "too little room"}},
			})
			require.Len(t, find(root, "sides"), 1, "a small cluster needs no map")
			assert.Equal(t, [][]string{
				{"r1", "n9 8/8 gpu × victim n10 1/8 gpu", "n9 4/8 gpu + train n10 3/8 gpu ↓ a from drained"},
				{"r2", "drained 2/8 gpu ↑ a to n10 removed 3/8 gpu ↑ b to new", "drained 0/8 gpu D node drained removed R node removed"},
				{"no label", "new", "new 4/8 gpu N new node ↓ b from removed"},
			}, rows(find(root, "sides")[0]))
			assert.Equal(t, []string{
				"Refusals: 1 ns/big Unschedulable too little room",
				"Pods placed: 1 ns/train to n9",
				"Pods evicted: 1 ns/victim from n9",
				"Pods moved: 2 ns/a from drained to n10 ns/b from removed to new",
				"Nodes added: 1 new", "Nodes removed: 1 removed", "Nodes drained: 1 drained",
			}, texts(find(root, "details")))
			assert.Equal(t, []string{"+ pod placed × pod evicted ↑ pod moves away ↓ pod moves here N new node R node removed D node drained"},
				texts(find(root, "legend")))
		})
	}
}

func TestANodeIsShownByTheResourceThatMatters(t *testing.T) {
	const gib = 1 << 30
	offers := snapshot.Resources{snapshot.CPU: 4000, snapshot.Memory: 16 * gib, gpu: 8, "example.com/nic": 2}
	for _, c := range []struct {
		requests    snapshot.Resources
		text, class string
	}{
		{snapshot.Resources{}, "0/4 cpu", "bar f0"},
		{snapshot.Resources{snapshot.CPU: 100}, "0.1/4 cpu", "bar f1"},
		{snapshot.Resources{snapshot.CPU: 3900}, "3.9/4 cpu", "bar f7"},
		{snapshot.Resources{snapshot.CPU: 1000, snapshot.Memory: 8 * gib}, "8/16 GiB", "bar f4"},
		{snapshot.Resources{snapshot.CPU: 4000, gpu: 2}, "2/8 gpu", "bar f2"},
		{snapshot.Resources{gpu: 2, "example.com/nic": 2}, "2/2 nic", "bar f8"},
		{snapshot.Resources{gpu: 9}, "9/8 gpu", "bar f8"},
	} {
		snap := cluster(t, []snapshot.Node{{Name: "n", Allocatable: offers}}, snapshot.Pod{Namespace: "ns", Name: "p", Node: "n", Requests: c.requests})
		root, _ := draw(t, page.Change{Before: snap, After: snap})
		assert.Equal(t, []string{c.text, c.text}, texts(find(root, "small")))
		assert.Equal(t, c.class, attribute(find(root, "bar")[0], "class"), c.text)
	}

	snap := cluster(t, []snapshot.Node{machine("n")}, running("a", "n", math.MaxInt64), running("b", "n", math.MaxInt64), running("lost", "gone", 1))
	root, _ := draw(t, page.Change{Before: snap, After: snap, Evicted: []page.Pod{{Namespace: "ns", Name: "lost", From: "gone"}}})
	assert.Equal(t, "bar f8", attribute(find(root, "bar")[0], "class"), "the sum does not wrap")
}

func TestDomains(t *testing.T) {
	for name, c := range map[string]struct {
		labels func(i int) []string
		known  []string
		want   []string
	}{
		"none": {labels: func(i int) []string { return []string{"track", fmt.Sprint(i / 4)} }, want: []string{"all nodes"}},
		"a known label": {
			labels: func(i int) []string { return []string{"hall", fmt.Sprint("h", i/4)} }, known: []string{"hall"}, want: []string{"h0", "h1"},
		},
		"the names of racks are used again in each block": {
			labels: func(i int) []string {
				return []string{"example.com/rack", fmt.Sprint("r", i/2%2), "topology.example.com/block", fmt.Sprint("b", i/4)}
			},
			want: []string{"b0 / r0", "b0 / r1", "b1 / r0", "b1 / r1"},
		},
		"labels that divide nothing further, or into single nodes": {
			labels: func(i int) []string {
				zone := fmt.Sprint("z", i/4)
				return []string{"topology.kubernetes.io/region", "east", "topology.kubernetes.io/zone", zone, "topology.csi.example.com/zone", zone, "topology.example.com/host", fmt.Sprint(i)}
			},
			want: []string{"z0", "z1"},
		},
		"levels that only their number of values orders": {
			labels: func(i int) []string {
				return []string{"topology.example.com/a", fmt.Sprint("leaf", i/2), "topology.example.com/b", fmt.Sprint("spine", i/4)}
			},
			want: []string{"spine0 / leaf0", "spine0 / leaf1", "spine1 / leaf2", "spine1 / leaf3"},
		},
	} {
		var nodes []snapshot.Node
		for i := range 8 {
			nodes = append(nodes, machine(fmt.Sprint("n", i), c.labels(i)...))
		}
		snap := cluster(t, nodes)
		root, _ := draw(t, page.Change{Before: snap, After: snap, Labels: c.known})
		assert.Equal(t, c.want, slices.DeleteFunc(texts(find(root, "th"))[3:], func(text string) bool { return text == "" }), name)
	}
}

func TestALargeClusterHasAMap(t *testing.T) {
	const size, moves = 5000, 3000
	var nodes []snapshot.Node
	var pods []snapshot.Pod
	var moved []page.Pod
	for i := range size {
		nodes = append(nodes, machine(fmt.Sprint("gpu-", i), "block", fmt.Sprint("b", i/200), "rack", fmt.Sprint("r", i/8)))
	}
	for i := range moves {
		pod := running(fmt.Sprint("pod-", i), nodes[i/6].Name, 1)
		pods, moved = append(pods, pod), append(moved, page.Pod{Namespace: "ns", Name: pod.Name, From: pod.Node, To: nodes[size-1-i/6].Name})
	}
	snap := cluster(t, nodes, pods...)
	root, bytes := draw(t, page.Change{Before: snap, After: snap, Moved: moved})
	assert.Less(t, bytes, 3<<19)

	tables := find(root, "sides")
	require.Len(t, tables, 2)
	cells, marked := find(tables[0], "i"), find(tables[0], "a")
	assert.Len(t, find(tables[0], "tr"), 1+size/200)
	assert.Len(t, marked, 2*moves/6)
	assert.Len(t, cells, 2*size-len(marked))
	assert.Equal(t, "gpu-0: 6/8 gpu", attribute(marked[0], "title"))

	box := find(tables[1], "box")[0]
	assert.Equal(t, "#"+attribute(box, "id"), attribute(marked[0], "href"))
	assert.Equal(t, []string{"gpu-0 6/8 gpu ↑ pod-0 to gpu-4999 ↑ pod-1 to gpu-4999 ↑ pod-2 to gpu-4999 ↑ pod-3 to gpu-4999 ↑ and 2 more"}, texts([]*html.Node{box}))
	assert.Empty(t, attribute(marked[len(marked)-1], "href"), "it has no box")
	assert.Subset(t, texts(find(root, "note")), []string{"And 500 more, which -o json lists.", "And 1000 more, which -o json lists."})
}

// With hostile names a page must have the same elements and attributes as with harmless ones.
func TestNamesStayText(t *testing.T) {
	drawWith := func(name string, size int) (outline, values []string) {
		nodes := []snapshot.Node{machine(name+"0", name, name, name+"/zone", name), machine(name+"1", name+"/zone", name)}
		nodes[0].Allocatable = snapshot.Resources{"x/" + name: 1}
		for i := len(nodes); i < size; i++ {
			nodes = append(nodes, machine(fmt.Sprint(name, i)))
		}
		snap := cluster(t, nodes, snapshot.Pod{Namespace: name, Name: name, Node: name + "0", Requests: nodes[0].Allocatable})
		pods, names := []page.Pod{{Namespace: name, Name: name, From: name + "0", To: name + "1"}}, []string{name + "1"}
		root, _ := draw(t, page.Change{
			Title: name, Summary: []string{name}, Before: snap, After: snap, Labels: []string{name},
			Placed: pods, Evicted: pods, Moved: pods, Added: names, Removed: names, Drained: names,
			Refusals: []page.Refusal{{Subject: name, Result: name, Reason: name}},
		})
		for n := range root.Descendants() {
			if n.Type == html.TextNode {
				values = append(values, n.Data)
				continue
			}
			outline = append(outline, n.Data)
			for _, a := range n.Attr {
				if a.Key == "title" {
					values, a.Val = append(values, a.Val), ""
				}
				outline = append(outline, a.Key+"="+a.Val)
			}
		}
		return outline, values
	}
	const harmless = "harmless"
	for _, size := range []int{2, 100} {
		wantOutline, harmlessValues := drawWith(harmless, size)
		for _, name := range []string{`<script>alert(1)<x`, `"><img src=x onerror=alert(1)>`, `' onclick='x`, `<!--`, `&lt;{{.}}`, `javascript:x`} {
			outline, values := drawWith(name, size)
			assert.Equal(t, wantOutline, outline, name)
			assert.Equal(t, strings.ReplaceAll(strings.Join(harmlessValues, "\n"), harmless, name), strings.Join(values, "\n"))
		}
	}
}

func TestThePageLoadsNothing(t *testing.T) {
	snap := cluster(t, []snapshot.Node{machine("n")})
	var out strings.Builder
	require.NoError(t, page.Write(&out, page.Change{Before: snap, After: snap}))
	assert.Contains(t, out.String(), `content="default-src 'none'; style-src 'unsafe-inline'"`)
	assert.NotRegexp(t, `<script|<link|src=|url\(|@import|//`, out.String())
}
