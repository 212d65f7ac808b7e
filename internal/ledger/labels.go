package ledger

import (
	"iter"
	"slices"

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

// A labelIndex numbers the labels of the present nodes, and has the nodes of each.
type labelIndex struct {
	columns  cow.Index[*Column] // by the hash of the label key
	labels   cow.Vec[labelled]  // by Label
	labelNos cow.Numbers
	derived  *derived // nil until there has been a node
}

type labelled struct {
	key, value string
	nodes      cow.Slice[Slot] // in order of name
}

// A Column has each node's label for one key.
type Column struct {
	owner  *cow.Owner
	key    string
	labels cow.Vec[Label]
	values cow.Set[named[Label]]
	// spare are numbers set aside for the next values. The labels of a key are thus
	// numbered in runs, and the totals of its domains lie together in memory.
	spare        cow.Slice[Label]
	nodes, count int // how many nodes have the key, and how many different values
}

// longestRun bounds the numbers that a column sets aside.
const longestRun = 256

func (x *labelIndex) findColumn(key string) (cow.Key, **Column) {
	return find(&x.columns, hash(fnvBasis, key), func(c **Column) bool { return (*c).key == key })
}

// Column returns the column of a label key. It is valid until the next write.
func (x *labelIndex) Column(key string) *Column {
	if _, c := x.findColumn(key); c != nil {
		return *c
	}
	return &Column{key: key}
}

func (x *labelIndex) writableColumn(o *cow.Owner, key string) *Column {
	c := x.Column(key)
	if c.owner != o {
		own := *c
		own.owner, c = o, &own
		at, _ := x.findColumn(key)
		x.columns.Put(o, at, c)
	}
	return c
}

// Of returns the label of a node.
func (c *Column) Of(slot Slot) Label { return c.labels.Get(int(slot)) }

// Len returns the number of domains of c.
func (c *Column) Len() int { return c.count }

// PerNode reports whether every node is alone in a domain of c, as with host
// names.
func (x *labelIndex) PerNode(c *Column) bool { return c.count == len(x.members(everywhere)) }

// OnAll reports whether every node has a label in c.
func (x *labelIndex) OnAll(c *Column) bool { return c.nodes == len(x.members(everywhere)) }

// Label returns the number of a label, or NoLabel if no node has it.
func (x *labelIndex) Label(key, value string) Label {
	found, _ := x.Column(key).values.Get(named[Label]{name: value})
	return found.value
}

// Value returns the value of a label.
func (x *labelIndex) Value(label Label) string { return x.labels.Get(int(label)).value }

// Domains yields each label of a key with its nodes, which must not be modified. The
// labels are in order of value, and the nodes of name.
func (x *labelIndex) Domains(key string) iter.Seq2[Label, []Slot] {
	return func(yield func(Label, []Slot) bool) {
		for label := range x.Column(key).values.From(named[Label]{}) {
			if !yield(label.value, x.members(label.value)) {
				return
			}
		}
	}
}

// NodesWith returns the nodes that have a label, in order of name. They must not be modified.
func (x *labelIndex) NodesWith(key, value string) []Slot {
	if label := x.Label(key, value); label != NoLabel {
		return x.members(label)
	}
	return nil
}

func (x *labelIndex) members(label Label) []Slot {
	l := x.labels.Get(int(label))
	return l.nodes.Read()
}

func (x *labelIndex) intern(o *cow.Owner, key, value string) Label {
	if label := x.Label(key, value); label != NoLabel {
		return label
	}
	c := x.writableColumn(o, key)
	c.count++
	spare := c.spare.Write(o)
	if len(*spare) == 0 {
		for range min(c.count, longestRun) {
			*spare = append(*spare, x.takeLabel(o))
		}
	}
	label := (*spare)[0]
	*spare = (*spare)[1:]
	c.values.Put(o, named[Label]{value, label})
	*x.labels.Ref(o, int(label)) = labelled{key: key, value: value}
	return label
}

func (x *labelIndex) takeLabel(o *cow.Owner) Label {
	for {
		if label := Label(x.labelNos.Take(o)); label >= firstLabel { // the others stay taken
			return label
		}
	}
}

func (t *Table) releaseLabel(label Label) {
	if !t.labelNos.Release(t.owner, int(label)) {
		return
	}
	t.labels.Forget(t.owner, int(label))
	resources := *t.resources.Write(t.owner)
	for i := range resources {
		resources[i].totals.Forget(t.owner, int(label))
	}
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
	t.derived = new(derived)
}

func (t *Table) join(slot Slot, label Label) {
	l := t.labels.Ref(t.owner, int(label))
	nodes := l.nodes.Write(t.owner)
	*nodes = slices.Insert(*nodes, t.position(*nodes, slot), slot)
	if label == everywhere {
		return
	}
	c := t.writableColumn(t.owner, l.key)
	*c.labels.Ref(t.owner, int(slot)) = label
	c.nodes++
}

func (t *Table) leave(slot Slot, label Label) {
	l := t.labels.Ref(t.owner, int(label))
	nodes := l.nodes.Write(t.owner)
	i := t.position(*nodes, slot)
	*nodes = slices.Delete(*nodes, i, i+1)
	if label == everywhere {
		return
	}
	c := t.writableColumn(t.owner, l.key)
	*c.labels.Ref(t.owner, int(slot)) = NoLabel
	c.nodes--
	if len(*nodes) > 0 {
		return
	}
	c.values.Delete(t.owner, named[Label]{name: l.value})
	key := l.key
	*l = labelled{}
	t.releaseLabel(label)
	// A column lasts while it has values: one may be interned that its node has yet to join.
	c.count--
	if c.count == 0 {
		for _, unused := range c.spare.Read() {
			t.releaseLabel(unused)
		}
		at, _ := t.findColumn(key)
		t.columns.Delete(t.owner, at)
	}
}
