// Package page draws a change to a cluster as one HTML page, which has no script and loads nothing.
//
// A small cluster is drawn in full, with a box for each node. A large one gets a map, with a cell
// of some 60 bytes for each node and side, and boxes for the nodes that change. Every event
// has a sign of its own, so nothing depends on colour.
package page

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/snapshot"
)

// The limits that keep a page readable, and its size in proportion to the nodes.
const (
	smallCluster = 64  // nodes that all get a box
	maxBoxes     = 500 // nodes that get one in a large cluster
	boxesInRow   = 4
	maxBoxPods   = 4    // pods that a box names for each event
	maxOpenRows  = 20   // of a list that is shown unasked
	maxRows      = 2000 // of any list
)

// A Change is what a command would do to a cluster.
type Change struct {
	// Title names the command, and Summary gives its answer in a few sentences.
	Title   string
	Summary []string

	// After must have the nodes that are added and the pods that are placed, bound or not. For all
	// else the lists below hold, so it may still have what is evicted, moved or removed.
	Before, After *snapshot.Snapshot
	// Labels are node labels that are known to name domains. The usual ones need not be listed.
	Labels []string

	// Moved is in order of time, and may have a pod again, or one that is then evicted.
	Placed, Evicted, Moved  []Pod
	Added, Removed, Drained []string // nodes
	Refusals                []Refusal
}

// A Pod leaves one node, comes to one, or both.
type Pod struct {
	Namespace, Name string
	From, To        string
	Wave            int // of a move, from 1, if there are several
}

// A Refusal is a part of the change that cannot be made.
type Refusal struct {
	Subject string // such as a group or a node
	Result  string // such as Unschedulable
	Reason  string
}

//go:embed page.html
var source string

// Write writes the page of a change.
func Write(w io.Writer, c Change) error {
	t, err := template.New("page").Parse(source)
	if err != nil {
		return err
	}
	return t.Execute(w, newView(&c))
}

// A view is what the template shows.
type view struct {
	*Change
	Legend   []event
	Refusals excerpt[Refusal]
	Levels   []string

	// Map has every node of a large cluster, and is empty for a small one.
	Map []region
	// Boxes has the domains of the nodes that are drawn in full, and Unboxed is the
	// number of those that change and are not.
	Boxes   []domain
	Unboxed int

	PodLists  []podList
	NodeLists []nodeList
}

type podList struct {
	Title string
	excerpt[Pod]
}

type nodeList struct {
	Title string
	excerpt[string]
}

// An excerpt is the beginning of a list.
type excerpt[T any] struct {
	Items       []T
	Total, More int
}

func cut[T any](items []T, limit int) excerpt[T] {
	n := min(len(items), limit)
	return excerpt[T]{items[:n], len(items), len(items) - n}
}

// Open reports whether the list is short enough to be shown unasked.
func (e excerpt[T]) Open() bool { return e.Total <= maxOpenRows }

// Columns returns the number of boxes in the longest row.
func (v *view) Columns() (most int) {
	for _, d := range v.Boxes {
		most = max(most, len(d.Before))
	}
	return min(most, boxesInRow)
}

// net leaves each pod with one event, from the node that it has before the change.
func (c *Change) net() {
	type name struct{ namespace, pod string }
	moves := map[name]Pod{}
	for _, pod := range c.Moved {
		key := name{pod.Namespace, pod.Name}
		pod.From = cmp.Or(moves[key].From, pod.From)
		moves[key] = pod
	}
	c.Evicted = slices.Clone(c.Evicted)
	for i, pod := range c.Evicted {
		key := name{pod.Namespace, pod.Name}
		c.Evicted[i].From = cmp.Or(moves[key].From, pod.From)
		delete(moves, key)
	}
	c.Moved = slices.Collect(maps.Values(moves))
}

func newView(c *Change) *view {
	c.net()
	for _, pods := range []*[]Pod{&c.Placed, &c.Evicted, &c.Moved} {
		*pods = slices.SortedFunc(slices.Values(*pods), func(a, b Pod) int {
			return cmp.Or(strings.Compare(a.Namespace, b.Namespace), natural.Compare(a.Name, b.Name))
		})
	}
	nodes := compareNodes(c)
	v := &view{Change: c, Legend: legend(nodes), Refusals: cut(c.Refusals, maxRows), Levels: chooseLevels(nodes, c.Labels)}
	sortByDomain(nodes, v.Levels)
	boxed := cut(nodes, smallCluster)
	if boxed.More > 0 {
		v.Map = regionsOf(domainsOf(nodes))
		boxed = cut(slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !n.Changes() }), maxBoxes)
	}
	for i, n := range boxed.Items {
		n.Box = i + 1
	}
	v.Boxes, v.Unboxed = domainsOf(boxed.Items), boxed.More

	v.PodLists = []podList{
		{"Pods placed", cut(c.Placed, maxRows)}, {"Pods evicted", cut(c.Evicted, maxRows)}, {"Pods moved", cut(c.Moved, maxRows)},
	}
	inOrder := func(names []string) excerpt[string] {
		return cut(slices.SortedFunc(slices.Values(names), natural.Compare), maxRows)
	}
	v.NodeLists = []nodeList{{"Nodes added", inOrder(c.Added)}, {"Nodes removed", inOrder(c.Removed)}, {"Nodes drained", inOrder(c.Drained)}}
	return v
}
