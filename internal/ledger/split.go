package ledger

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/fingerprint"
)

// Split divides d by one key after another and returns the parts in order of
// their values. A node that lacks one of the keys is in no part. Splitting the
// cluster takes time in proportion to the number of parts, once its [Division] is
// known; any other split visits the nodes.
func (d *Domain) Split(keys ...string) []*Domain {
	if len(keys) > 0 && d.isCluster() {
		var parts Domains
		parts.Open(d, d.table.Division(keys))
		return parts.All()
	}
	return d.split(keys)
}

func (d *Domain) split(keys []string) []*Domain {
	parts := []*Domain{d}
	for i, key := range keys {
		if d.Fixes(key) || slices.Contains(keys[:i], key) {
			continue
		}
		column := d.table.Column(key)
		var finer []*Domain
		for _, part := range parts {
			children := part.children(column)
			finer = slices.Grow(finer, len(children))
			for i := range children {
				finer = append(finer, &children[i])
			}
		}
		parts = finer
	}
	return parts
}

// children returns the parts of d by one key.
func (d *Domain) children(column *Column) (children []Domain) {
	t := d.table
	child := func(label Label) Domain {
		return Domain{table: t, parent: d, column: column, label: label, nodes: t.members(label), whole: true}
	}
	if d.isCluster() {
		children = make([]Domain, 0, column.count)
		for label := range t.Domains(column.key) {
			children = append(children, child(label))
		}
		return children
	}

	// Nodes that are neighbours by name mostly share a label, so work on runs.
	runs := map[Label][]Slot{}
	for rest := d.nodes; len(rest) > 0; {
		label, n := column.Of(rest[0]), 1
		for n < len(rest) && column.Of(rest[n]) == label {
			n++
		}
		if earlier, ok := runs[label]; ok {
			runs[label] = append(earlier, rest[:n]...)
		} else {
			runs[label] = rest[:n:n]
		}
		rest = rest[n:]
	}
	delete(runs, NoLabel)
	children = make([]Domain, 0, len(runs))
	for label, nodes := range runs {
		c := child(label)
		c.nodes, c.whole = nodes, len(nodes) == len(c.nodes)
		children = append(children, c)
	}
	slices.SortFunc(children, func(a, b Domain) int { return strings.Compare(t.Value(a.label), t.Value(b.label)) })
	return children
}

// A Division is the cluster split by some keys. It holds for every table with the same
// nodes and labels, whatever their pods, and is never modified.
type Division struct {
	keys []string // without repeats
	// levels has the domains of the first key, of the first two, and so on. The last are
	// the parts.
	levels [][]divisionPart
	partOf []int32 // by Slot: one more than the index of its part, or zero
}

type divisionPart struct {
	nodes  []Slot
	label  Label
	parent int32 // its index in the level before
	whole  bool
}

// Division returns that by one key or more. Only the first call since the nodes changed
// visits them.
func (t *Table) Division(keys []string) *Division {
	id := append(make([]byte, 0, 128), "division"...)
	for _, key := range keys {
		id = fingerprint.AppendString(id, key)
	}
	return Derive(t, id, func() *Division { return t.divide(keys) })
}

func (t *Table) divide(keys []string) *Division {
	v := &Division{partOf: make([]int32, t.Slots())}
	domains := []Domain{*t.Cluster()}
	for _, key := range keys {
		if slices.Contains(v.keys, key) {
			continue
		}
		var finer []Domain
		var level []divisionPart
		for i := range domains {
			for _, child := range domains[i].children(t.Column(key)) {
				finer, level = append(finer, child), append(level, divisionPart{child.nodes, child.label, int32(i), child.whole})
			}
		}
		domains, v.keys, v.levels = finer, append(v.keys, key), append(v.levels, level)
	}
	for i := range domains {
		for _, slot := range domains[i].nodes {
			v.partOf[slot] = int32(i + 1)
		}
	}
	return v
}

// Len returns the number of parts.
func (v *Division) Len() int { return len(v.levels[len(v.levels)-1]) }

// Of returns the index of the part that has a node, or -1.
func (v *Division) Of(slot Slot) int {
	if slot == NoSlot || int(slot) >= len(v.partOf) {
		return -1
	}
	return int(v.partOf[slot]) - 1
}

// Nodes returns those of part i in order of name. They must not be modified.
func (v *Division) Nodes(i int) []Slot { return v.levels[len(v.levels)-1][i].nodes }

// Domains is memory for the domains of one Division at a time. The zero value is ready
// to use.
type Domains struct {
	division *Division
	cluster  *Domain
	columns  []*Column
	// last has, for each level, the domain that was made last and its index. Parts are mostly
	// asked for in order, and then share their parents.
	last []indexedDomain

	made  []Domain
	parts []*Domain
}

type indexedDomain struct {
	*Domain
	index int
}

// Open starts on a division of the cluster, and ends the use of earlier domains.
func (m *Domains) Open(cluster *Domain, v *Division) {
	m.Release()
	m.division, m.cluster = v, cluster
	for _, key := range v.keys {
		m.columns, m.last = append(m.columns, cluster.table.Column(key)), append(m.last, indexedDomain{})
	}
}

// Part returns part i of the open division.
func (m *Domains) Part(i int) *Domain { return m.domain(len(m.last)-1, i) }

func (m *Domains) domain(level, i int) *Domain {
	if level < 0 {
		return m.cluster
	}
	if last := m.last[level]; last.Domain != nil && last.index == i {
		return last.Domain
	}
	p := &m.division.levels[level][i]
	parent := m.domain(level-1, int(p.parent))
	// If this moves the earlier ones, they stay valid where they were.
	m.made = append(m.made, Domain{table: parent.table, parent: parent, column: m.columns[level], nodes: p.nodes, label: p.label, whole: p.whole})
	m.last[level] = indexedDomain{&m.made[len(m.made)-1], i}
	return m.last[level].Domain
}

// All returns all parts of the open division.
func (m *Domains) All() []*Domain {
	missing := m.division.Len() - len(m.parts)
	m.made, m.parts = slices.Grow(m.made, missing), slices.Grow(m.parts, missing)
	for i := len(m.parts); i < m.division.Len(); i++ {
		m.parts = append(m.parts, m.Part(i))
	}
	return m.parts
}

// Release ends the use of the domains, and drops what would keep their table in memory.
func (m *Domains) Release() {
	clear(m.columns)
	clear(m.last)
	clear(m.made)
	clear(m.parts)
	*m = Domains{columns: m.columns[:0], last: m.last[:0], made: m.made[:0], parts: m.parts[:0]}
}
