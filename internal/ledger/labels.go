package ledger

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
)

// A Label is the number of a key and value that some node has.
type Label int32

const (
	// NoLabel is what a Column has for a node that lacks its key.
	NoLabel Label = iota
	// everywhere is on all nodes, which makes the cluster a domain like any other.
	everywhere
	firstLabel
)

// TraitsKey is a label of every node. Nodes that share its value have the same
// taints and features, so a test of those is made once for all of them.
const TraitsKey = "\x00traits"

type labelled struct {
	key, value string
	nodes      cow.Slice[Slot] // in order of name
}

type labelName struct {
	key, value string
	label      Label
}

func (a labelName) Less(b labelName) bool {
	return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.value, b.value)) < 0
}

// A Column has each node's label for one key.
type Column struct {
	labels        cow.Vec[Label]
	nodes, values int // how many nodes have the key, and how many different values
}

// Column returns the column of a label key.
func (t *Table) Column(key string) *Column {
	found, _ := t.columns.Get(named[Column]{name: key})
	return &found.value
}

// Of returns the label of a node.
func (c *Column) Of(slot Slot) Label { return c.labels.Get(int(slot)) }

// PerNode reports whether every node is alone in a domain of c, as with host
// names.
func (t *Table) PerNode(c *Column) bool { return c.values == len(t.members(everywhere)) }

// OnAll reports whether every node has a label in c.
func (t *Table) OnAll(c *Column) bool { return c.nodes == len(t.members(everywhere)) }

// Label returns the number of a label, or NoLabel if no node has it.
func (t *Table) Label(key, value string) Label {
	found, _ := t.labelIDs.Get(labelName{key: key, value: value})
	return found.label
}

// Value returns the value of a label.
func (t *Table) Value(label Label) string { return t.labels.Get(int(label)).value }

// Samples yields each label of a key, in order of value, with its first node.
func (t *Table) Samples(key string) iter.Seq2[Label, Slot] {
	return func(yield func(Label, Slot) bool) {
		for name := range t.labelIDs.From(labelName{key: key}) {
			if name.key != key || !yield(name.label, t.members(name.label)[0]) {
				return
			}
		}
	}
}

func (t *Table) members(label Label) []Slot {
	l := t.labels.Get(int(label))
	return l.nodes.Read()
}

func (t *Table) intern(key, value string) Label {
	label := t.Label(key, value)
	if label == NoLabel {
		label = firstLabel + Label(t.labelNos.take(t.owner))
		t.labelIDs.Put(t.owner, labelName{key, value, label})
		*t.labels.Ref(t.owner, int(label)) = labelled{key: key, value: value}
	}
	return label
}

// relabel moves a node, which must have nothing free, to other domains.
func (t *Table) relabel(slot Slot, labels []Label) {
	slices.Sort(labels)
	old := t.rows.Get(int(slot)).labels
	for _, label := range old {
		if _, kept := slices.BinarySearch(labels, label); !kept {
			t.leave(slot, label)
		}
	}
	for _, label := range labels {
		if _, kept := slices.BinarySearch(old, label); !kept {
			t.join(slot, label)
		}
	}
	t.rows.Ref(t.owner, int(slot)).labels = labels
}

// position returns where a node is, or belongs, among nodes in order of name.
func (t *Table) position(nodes []Slot, slot Slot) int {
	name := t.Name(slot)
	if last := len(nodes) - 1; last < 0 || t.Name(nodes[last]) < name {
		return len(nodes) // a snapshot is built in order of name
	}
	i, _ := slices.BinarySearchFunc(nodes, name, func(s Slot, name string) int { return strings.Compare(t.Name(s), name) })
	return i
}

func (t *Table) join(slot Slot, label Label) {
	l := t.labels.Ref(t.owner, int(label))
	nodes := l.nodes.Write(t.owner)
	*nodes = slices.Insert(*nodes, t.position(*nodes, slot), slot)
	if label == everywhere {
		return
	}
	c := t.Column(l.key)
	*c.labels.Ref(t.owner, int(slot)) = label
	c.nodes++
	if len(*nodes) == 1 {
		c.values++
	}
	t.columns.Put(t.owner, named[Column]{l.key, *c})
}

func (t *Table) leave(slot Slot, label Label) {
	l := t.labels.Ref(t.owner, int(label))
	nodes := l.nodes.Write(t.owner)
	i := t.position(*nodes, slot)
	*nodes = slices.Delete(*nodes, i, i+1)
	if label == everywhere {
		return
	}
	c := t.Column(l.key)
	*c.labels.Ref(t.owner, int(slot)) = NoLabel
	c.nodes--
	if len(*nodes) == 0 {
		c.values--
		t.labelIDs.Delete(t.owner, labelName{key: l.key, value: l.value})
		t.labelNos.release(t.owner, int32(label-firstLabel))
	}
	if c.nodes == 0 {
		t.columns.Delete(t.owner, named[Column]{name: l.key})
		return
	}
	t.columns.Put(t.owner, named[Column]{l.key, *c})
}
