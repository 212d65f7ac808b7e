package headroom

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/snapshot"
)

// A Demand is what each of some pods asks for at least. It is never modified.
type Demand struct {
	requests []request // none is zero
	keys     []string  // the labels that name a domain
	// rules, if not nil, choose nodes by their labels and taints.
	rules *snapshot.Constraints
}

type request struct {
	name   string
	amount int64
}

// NewDemand returns the demand of pods that must share a domain of the given keys. Nil
// constraints allow every node, whatever its taints.
func NewDemand(requests snapshot.Resources, c *snapshot.Constraints, keys []string) *Demand {
	d := &Demand{keys: keys}
	for name, amount := range requests {
		if amount > 0 && name != snapshot.Pods {
			d.requests = append(d.requests, request{name, amount})
		}
	}
	// Accelerators, whose names have a domain, run out first and so end most tests early.
	slices.SortFunc(d.requests, func(a, b request) int {
		return cmp.Or(strings.Count(b.name, "/")-strings.Count(a.name, "/"), strings.Compare(a.name, b.name))
	})
	d.requests = append(d.requests, request{snapshot.Pods, 1})
	if c != nil {
		d.rules = &snapshot.Constraints{NodeSelector: c.NodeSelector, NodeAffinity: c.NodeAffinity, Tolerations: c.Tolerations}
	}
	return d
}

// Key returns a text that is equal only for equal demands.
func (d *Demand) Key() string { return string(fingerprint.Append(make([]byte, 0, 256), d)) }

// Relaxations returns demands that ask for no more than d, those first that most other
// demands relax to as well. The first have one request, rounded down to a power of two,
// on any node and then on those that suit d. The rest have all requests, rounded less and
// less. The last is d.
func (d *Demand) Relaxations() (all []*Demand) {
	for i := range d.requests {
		alone := rounded(d.requests[i:i+1], 1)
		all = append(all, &Demand{alone, d.keys, nil}, &Demand{alone, d.keys, d.rules})
	}
	for _, precision := range [...]int{1, 3, 6} {
		all = append(all, &Demand{rounded(d.requests, precision), d.keys, d.rules})
	}
	return append(all, d)
}

// rounded keeps only some leading bits of each amount.
func rounded(requests []request, precision int) []request {
	requests = slices.Clone(requests)
	for i, r := range requests {
		cut := max(bits.Len64(uint64(r.amount))-precision, 0)
		requests[i].amount = r.amount >> cut << cut
	}
	return requests
}

// WithoutServed returns d without the resources that a device class serves, which is d
// itself if there is none.
func (d *Demand) WithoutServed(snap *snapshot.Snapshot) *Demand {
	served := func(r request) bool {
		_, ok := snap.DeviceClassFor(r.name)
		return ok
	}
	if !slices.ContainsFunc(d.requests, served) {
		return d
	}
	return &Demand{slices.DeleteFunc(slices.Clone(d.requests), served), d.keys, d.rules}
}

func (d *Demand) suits(node *snapshot.Node) bool {
	c := d.rules
	if c == nil {
		return true
	}
	for key, want := range c.NodeSelector {
		if value, ok := node.Labels[key]; !ok || value != want {
			return false
		}
	}
	for _, taint := range node.Taints {
		if taint.Effect != snapshot.PreferNoSchedule && !c.Tolerates(taint) {
			return false
		}
	}
	cordon := snapshot.Taint{Key: snapshot.UnschedulableTaint, Effect: snapshot.NoSchedule}
	return (!node.Unschedulable || c.Tolerates(cordon)) && c.NodeAffinity.Matches(node)
}
