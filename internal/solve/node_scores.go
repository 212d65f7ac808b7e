package solve

import (
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// cachedScores returns the ranking of the nodes by a scorer that declares its inputs, up to
// date for the untouched nodes of d. Pods that the scorer cannot tell apart share it. It
// returns nil if the scorer reads devices that other nodes or pods have a say in.
func (f *filler) cachedScores(shape int, d *domain) *ranking {
	inputs, pod := f.policy.NodeInputs, f.Shapes[shape].Pod
	key := f.appendRequests(f.rankings.key, shape)
	for _, resource := range f.Resources { // these differ where devices stand for a resource
		key = binary.AppendVarint(key, pod.Requests[resource.Name()])
	}
	key = appendLabels(key, pod.Labels, inputs.PodLabels)
	if inputs.Devices {
		devices, ok := f.Viewer().DemandKey(shape)
		if !ok {
			return nil
		}
		key = append(key, devices...)
	}
	r := f.rankings.of(key, f.Table.Slots())
	r.catchUp(f.Table, f.Table.Slots(), func(slot ledger.Slot) int { return int(slot) })

	rater := nodeRater{filler: f, ranking: r, shape: shape, domain: d}
	if inputs.Devices && f.Shapes[shape].Claiming() {
		// The allocator may spend steps, which must not depend on the order of the changes.
		slices.SortFunc(r.stale, func(a, b int32) int { return f.Table.ByName(ledger.Slot(a), ledger.Slot(b)) })
		rater.allocates = true
	}
	r.refresh(rater.rate)
	return r
}

// A nodeRater scores nodes for one ranking.
type nodeRater struct {
	*filler
	ranking *ranking
	shape   int
	domain  *domain
	// allocates is set if a score needs the pod's devices chosen.
	allocates bool
}

func (n *nodeRater) rate(item int32) rating {
	slot := ledger.Slot(item)
	switch {
	case !n.Table.Present(slot):
		return rating{}
	case n.IsTouched(slot) || !n.meter.Tick(32):
		return rating{provisional: true}
	case n.allocates:
		return n.rateWithDevices(slot)
	}
	for r, request := range n.Shapes[n.shape].Requests {
		if n.Resources[r].Free(slot) < request {
			return rating{}
		}
	}
	if inputs := n.policy.NodeInputs; inputs.WholeNode || inputs.Devices {
		return rating{entry: n.scored(n.shape, slot), listed: true}
	}
	return rating{entry: n.entry(slot, n.scoreOfClass(slot)), listed: true}
}

// rateWithDevices asks the allocator only about nodes that the pod may use, since a selector
// may fail on the others. What took a search is not kept, so that a decision counts the same
// steps whatever came before it.
func (n *nodeRater) rateWithDevices(slot ledger.Slot) (r rating) {
	if !n.domain.Contains(slot) || !n.Eligible(n.shape, slot) {
		return rating{provisional: true}
	}
	steps := n.meter.Used()
	if before, after, fits := n.Viewer().Preview(n.shape, slot); fits {
		r = rating{entry: n.entry(slot, n.policy.ScoreNode(n.Shapes[n.shape].Pod, before, after)), listed: true}
	}
	r.provisional = n.meter.Used() > steps || n.meter.Spent() || n.Devices.Searched()
	return r
}

// mostClasses bounds the scores that a ranking keeps by class. Where there are more, few
// nodes share one.
const mostClasses = 4096

// scoreOfClass calls the scorer once for all the nodes that agree in what it reads.
func (n *nodeRater) scoreOfClass(slot ledger.Slot) int64 {
	inputs, node := n.policy.NodeInputs, n.Node(slot)
	key := appendLabels(n.rankings.key, node.Labels, inputs.NodeLabels)
	for _, name := range inputs.Resources {
		resource := n.Table.Resource(name)
		key = binary.AppendVarint(binary.AppendVarint(key, resource.Free(slot)), resource.Allocatable(slot))
	}
	n.rankings.key = key[:0]
	score, known := n.ranking.classScores[string(key)]
	if !known {
		if n.ranking.classScores == nil || len(n.ranking.classScores) == mostClasses {
			n.ranking.classScores = map[string]int64{}
		}
		score = n.scored(n.shape, slot).score
		n.ranking.classScores[string(key)] = score
	}
	return score
}

// appendLabels appends a key for some of the labels, which tells absent from empty.
func appendLabels(key []byte, labels map[string]string, read []string) []byte {
	for _, name := range read {
		if value, ok := labels[name]; ok {
			key = fingerprint.AppendString(append(key, 1), value)
		} else {
			key = append(key, 0)
		}
	}
	return key
}
