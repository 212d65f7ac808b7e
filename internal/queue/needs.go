package queue

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/headroom"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// needs is what a group asks of any cluster, as far as that tells which changes can help it.
type needs struct {
	// minimums hold for every plan, the likeliest to fall short first. The last is of smallest.
	minimums []minimum
	// Each pod requests at least smallest and at most largest. There are size of them.
	smallest, largest *headroom.Demand
	size              int64

	// relating stand for its pods that have a rule between pods, by namespace and constraints.
	relating []*snapshot.Pod
	// ordered is set if another pod can open a node to one of those.
	ordered, claims bool
	// sharesClaims is set if it has a claim that is not one pod's own.
	sharesClaims bool
	// floor is set if it has MinResources, which room on any node counts towards.
	floor bool
	// mounts is set if it has a volume claim that has no volume, or counts against a limit.
	mounts bool
}

// A minimum is a number of members, each with a demand, that must be in one domain.
type minimum struct {
	demand *headroom.Demand
	pods   int64
	least  int64  // how many a plan places even if enough are bound
	key    string // of demand; empty until it is needed
}

// pending returns how many of the pods a plan must place.
func (m minimum) pending(p presence) int64 {
	if p.nominated { // a count would take the group's own room for another's
		return 0
	}
	return max(m.pods-p.bound, m.least)
}

// mostKinds bounds the kinds of pods in one group that are counted apart.
const mostKinds = 3

func needsOf(g *snapshot.PodGroup) *needs {
	n, keys := &needs{floor: len(g.MinResources) > 0}, g.Topology.Path(g.Topology.Required)
	var kinds []minimum
	var kind int
	var last *snapshot.Pod
	var smallest snapshot.Resources
	var common *snapshot.Constraints // nil if the pods differ in the nodes that they choose
	largest, kindOf := snapshot.Resources{}, map[string]int{}
	for pod, count := range templates(g) {
		if last == nil {
			smallest, common = maps.Clone(pod.Requests), constraintsOf(pod)
		}
		if last == nil || !fingerprint.EqualMaps(pod.Requests, last.Requests) || !reflect.DeepEqual(pod.Constraints, last.Constraints) {
			c := constraintsOf(pod)
			if problem.Relates(c) {
				n.relating, n.ordered = append(n.relating, &snapshot.Pod{Namespace: g.Namespace, Constraints: c}), n.ordered || problem.Ordered(c)
			}
			if common != nil && headroom.NewDemand(nil, common, nil).Key() != headroom.NewDemand(nil, c, nil).Key() {
				common = nil
			}
			for name := range smallest {
				smallest[name] = min(smallest[name], pod.Requests[name])
			}
			for name, amount := range pod.Requests {
				largest[name] = max(largest[name], amount)
			}
			demand := headroom.NewDemand(pod.Requests, c, keys)
			key := demand.Key()
			if _, known := kindOf[key]; !known {
				kindOf[key], kinds = len(kinds), append(kinds, minimum{demand: demand})
			}
			last, kind = pod, kindOf[key]
		}
		kinds[kind].pods += int64(count)
		n.size += int64(count)
		n.mounts = n.mounts || pod.Constraints != nil && len(pod.Constraints.Mounts) > 0
		n.claims = n.claims || len(pod.Claims) > 0
		n.sharesClaims = n.sharesClaims || slices.ContainsFunc(pod.Claims, func(ref snapshot.ClaimRef) bool { return ref.Spec == nil })
	}
	n.smallest, n.largest = headroom.NewDemand(smallest, common, keys), headroom.NewDemand(largest, nil, nil)
	n.setMinimums(kinds, fewestMembers(g))
	return n
}

// setMinimums is given the number of pods of each kind. A plan has, of one kind, what the
// others cannot make up of the quorum.
func (n *needs) setMinimums(kinds []minimum, quorum int64) {
	slices.SortStableFunc(kinds, func(a, b minimum) int { return cmp.Compare(b.pods, a.pods) })
	for _, kind := range kinds[:min(len(kinds), mostKinds)] {
		if pods := quorum - (n.size - kind.pods); pods > 0 && len(kinds) > 1 {
			n.minimums = append(n.minimums, minimum{demand: kind.demand, pods: pods})
		}
	}
	n.minimums = append(n.minimums, minimum{demand: n.smallest, pods: quorum, least: 1})
}

// pastLevels is the level of an entry that no count has ruled out.
const pastLevels = math.MaxInt

// A relaxation is a demand with its key.
type relaxation struct {
	demand *headroom.Demand
	key    string
}

// relaxations has those of some demands, by the key of each. Groups of one shape share them.
type relaxations map[string][]relaxation

// mostRelaxed bounds the demands whose relaxations are kept for others to share.
const mostRelaxed = 256

func (known *relaxations) of(m *minimum) []relaxation {
	if m.key == "" {
		m.key = m.demand.Key()
	}
	all, ok := (*known)[m.key]
	if !ok {
		for _, demand := range m.demand.Relaxations() {
			all = append(all, relaxation{demand, demand.Key()})
		}
		if *known == nil || len(*known) == mostRelaxed {
			*known = relaxations{}
		}
		(*known)[m.key] = all
	}
	return all
}

// devices reports whether the group could be given devices.
func (n *needs) devices(snap *snapshot.Snapshot) bool {
	return n.claims || n.largest.WithoutServed(snap) != n.largest
}

// readsObjects reports whether slices, claims, volumes and the like bear on where the group fits.
func (n *needs) readsObjects(snap *snapshot.Snapshot) bool { return n.mounts || n.devices(snap) }

// sharesVolumes reports whether another pod may attach, or hold, a volume that the group could use.
func (n *needs) sharesVolumes(pod *snapshot.Pod) bool {
	return n.mounts && pod.Constraints != nil && len(pod.Constraints.Mounts)+len(pod.Constraints.NominatedVolumes) > 0
}

// counts reports whether a rule of the group counts a pod.
func (n *needs) counts(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	return n.ordered && slices.ContainsFunc(n.relating, func(own *snapshot.Pod) bool { return problem.Counts(snap, own, pod) })
}

// related reports whether, by a rule of the group's own or by a limit, another pod may matter
// for more than the room that it takes.
func (n *needs) related(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	for _, limit := range ledger.Read(snap).Limits() {
		if pod.Consumes(limit.Resource) > 0 {
			return true
		}
	}
	return n.counts(pod, snap) || n.sharesVolumes(pod) || slices.ContainsFunc(n.relating, func(own *snapshot.Pod) bool { return problem.Conflicts(snap, own, pod, nil) })
}

// fewestMembers returns the least number of pods, bound or not, with which a group runs.
func fewestMembers(g *snapshot.PodGroup) (pods int64) {
	quorum := max(g.MinCount, 1)
	if len(g.Subgroups) == 0 {
		return int64(quorum)
	}
	each := make([]int64, 0, len(g.Subgroups))
	for _, sub := range g.Subgroups {
		if !sub.Optional {
			each = append(each, fewestMembers(sub))
		}
	}
	slices.Sort(each)
	for _, n := range each[:min(quorum, len(each))] {
		pods += n
	}
	return pods
}
