// Package topology divides a cluster into domains: the sets of nodes that share
// the value of a label, such as a rack, a zone or a GPU model.
//
// Any label key will do. A snapshot keeps the free totals of every label up to
// date, so domains are listed, ruled out and ranked without visiting their
// nodes. Totals can prove that a domain is too small, never that it is enough:
// that is for package gang.
package topology

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Domain is the nodes of a snapshot that agree on some labels. It is valid
// until the snapshot is next written. The zero value has no nodes.
type Domain ledger.Domain

func (d *Domain) inner() *ledger.Domain { return (*ledger.Domain)(d).OrEmpty() }

// Cluster returns the domain of all nodes.
func Cluster(snap *snapshot.Snapshot) *Domain {
	if snap == nil {
		return new(Domain)
	}
	return (*Domain)(ledger.Read(snap).Cluster())
}

// Split divides d by each key in turn and returns the parts in order of their
// values. With the keys block and rack, a rack name that is used in two blocks
// gives two domains. A node that lacks one of the keys is in no part.
//
// Splitting the cluster by one key takes time in proportion to the number of
// parts. Any other split visits the nodes of d.
func (d *Domain) Split(keys ...string) []*Domain {
	inner := d.inner().Split(keys...)
	parts := make([]*Domain, len(inner))
	for i, part := range inner {
		parts[i] = (*Domain)(part)
	}
	return parts
}

// A Label is a key and its value.
type Label struct{ Key, Value string }

// A Path names a domain by its labels, widest first. That of the cluster is empty.
type Path []Label

// String returns the labels as "key=value,key=value", or "the cluster".
func (p Path) String() string {
	if len(p) == 0 {
		return "the cluster"
	}
	labels := make([]string, len(p))
	for i, label := range p {
		labels[i] = label.Key + "=" + label.Value
	}
	return strings.Join(labels, ",")
}

// Path returns the labels that the nodes of d share.
func (d *Domain) Path() Path {
	var path Path
	for at := d.inner(); at.Parent() != nil; at = at.Parent() {
		key, value := at.Label()
		path = append(path, Label{key, value})
	}
	slices.Reverse(path)
	return path
}

// Len returns the number of nodes.
func (d *Domain) Len() int { return len(d.inner().Nodes()) }

// Nodes yields the names of the nodes, in order.
func (d *Domain) Nodes() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, slot := range d.inner().Nodes() {
			if !yield(d.inner().Table().Name(slot)) {
				return
			}
		}
	}
}

// Free returns how much of a resource the nodes have left in all, or the
// largest int64 if it is more.
func (d *Domain) Free(resource string) int64 {
	return d.inner().Free(d.inner().Table().Resource(resource))
}

// AtMost returns a number of pods, each with the given requests, that d cannot
// exceed going by its totals.
func (d *Domain) AtMost(requests snapshot.Resources) int {
	table := d.inner().Table()
	most := d.inner().Holds(table.Resource(snapshot.Pods), 1)
	for name, amount := range requests {
		most = min(most, d.inner().Holds(table.Resource(name), max(amount, 0)))
	}
	return most
}

// Tightest compares domains so that a sort puts the one with the least room
// first, which keeps whole domains free for larger groups. Room is compared by
// accelerators, then CPU, then memory, each to 16 significant bits.
func Tightest(a, b *Domain) int { return cmp.Compare(a.inner().Room(), b.inner().Room()) }
