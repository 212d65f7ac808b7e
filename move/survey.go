package move

import (
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Past these sizes the integer program would not end in any budget. A cell is a kind of pod and a node.
const (
	mostNodes = 64
	mostCells = 2000
)

type domain = ledger.Domain

// A survey is what integer programs need to know of a small cluster, from which a draft has evicted the pods that must move.
type survey struct {
	*draft
	// vacated also lacks every pod that may move. A node that refuses a pod there, by any rule
	// but affinity and spread, refuses it after any moves.
	vacated *snapshot.Snapshot
	nodes   []*snapshot.Node // in order of name
	slots   []ledger.Slot
	index   map[string]int // of a node

	movable []*mover
	units   [][]*mover // of the movable pods; the extras of a gang are each a unit
	kinds   []*kind
	kindOf  map[*snapshot.Pod]*kind
	ties    []*tie
}

// A kind is pods that can trade places in any plan.
type kind struct {
	*mover   // the first of them
	id, pods int
	evicted  int
	most     []int // by node, on the vacated cluster
	spreads  []spread
	ties     []*tie
	// chooses is set if the order of placement, or the devices and volumes that are chosen, may decide what else fits.
	chooses bool
}

// survey returns nil if the cluster is too large, or the search has stopped.
func (d *draft) survey() *survey {
	if d.meter.Spent() || topology.Cluster(d.now).Len() > mostNodes {
		return nil
	}
	v := &survey{draft: d, vacated: d.now.Fork(), index: map[string]int{}, kindOf: map[*snapshot.Pod]*kind{}}
	for node := range d.now.Nodes() {
		slot, _ := ledger.Read(d.now).Slot(node.Name)
		v.index[node.Name], v.nodes, v.slots = len(v.nodes), append(v.nodes, node), append(v.slots, slot)
	}
	v.findUnits()
	v.findTies()
	v.findKinds()
	if len(v.kinds)*len(v.nodes) > mostCells {
		return nil
	}
	for _, m := range v.movable {
		v.vacated.Release(m.Namespace, m.Name)
	}
	for _, k := range v.kinds {
		v.measure(k)
	}
	if d.stopped() {
		return nil
	}
	return v
}

func (v *survey) findUnits() {
	seen := map[*snapshot.Pod]bool{}
	for pod := range v.now.Pods() {
		if pod.Node == "" || seen[pod] || pod.Terminating {
			continue
		}
		pods := v.withUnits([]*snapshot.Pod{pod})
		if members := unitMembers(v.snap, pod); extrasOf(members) > 0 {
			pods = []*snapshot.Pod{pod}
		}
		var unit []*mover
		for _, member := range pods {
			seen[member], unit = true, append(unit, newMover(v.snap, member))
		}
		if v.obstacle(pods) == nil {
			v.units, v.movable = append(v.units, unit), append(v.movable, unit...)
		}
	}
}

func (v *survey) findKinds() {
	nominees := ledger.Read(v.now).AnyTagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}, nil)
	byKey := map[string]*kind{}
	for i, m := range slices.Concat(v.movers, v.movable) {
		var ties []*tie
		likeness := struct {
			Namespace, Name, Group string
			Labels                 map[string]string
			Requests, Draws        snapshot.Resources
			Portions               map[string][]int64
			Constraints            *snapshot.Constraints
			Priority               int32
			Ties                   []int
		}{m.Namespace, "", m.Group, m.Labels, m.Requests, m.Draws, m.Portions, constraintsOf(&m.pending), 0, nil}
		if len(m.pending.Claims)+len(likeness.Constraints.Mounts) > 0 {
			likeness.Name = m.Name
		}
		if nominees {
			likeness.Priority = m.Priority
		}
		for id, t := range v.ties {
			if slices.Contains(t.members, m.Pod) {
				likeness.Ties, ties = append(likeness.Ties, id), append(ties, t)
			}
		}
		key := string(fingerprint.Append(nil, &likeness))
		if byKey[key] == nil {
			byKey[key] = &kind{mover: m, id: len(v.kinds), ties: ties}
			v.kinds = append(v.kinds, byKey[key])
		}
		k := byKey[key]
		v.kindOf[m.Pod], k.pods = k, k.pods+1
		if i < len(v.movers) {
			k.evicted++
		}
	}
}

// measure asks the solver how many pods of a kind each node of the vacated cluster takes.
func (v *survey) measure(k *kind) {
	k.most = make([]int, len(v.nodes))
	v.meter.Spend(placeSteps)
	// A pod that stays may keep a claim allocated, or a volume attached, that one which moves can then use.
	leans := len(constraintsOf(k.Pod).Mounts) > 0 || slices.ContainsFunc(k.pending.Claims, func(ref snapshot.ClaimRef) bool { return ref.Spec == nil && v.isShared(k.Namespace, ref) })
	k.chooses = leans || problem.Ordered(constraintsOf(k.Pod))
	if leans {
		for i, node := range v.nodes {
			k.most[i] = int(min(int64(k.pods), node.Allocatable[snapshot.Pods]))
		}
		return
	}
	alone, _ := solve.Prepare(v.groupOf(nil, request{k.mover}))
	v.with(v.engine.OpenUnordered, v.vacated, alone, func(s *solve.Search) {
		k.chooses = k.chooses || s.Shapes[0].Claiming()
		for i, slot := range v.slots {
			if s.Shapes[0].Claiming() && s.Capacity(0, slot, 1) > 0 || !s.Devices.Sure() {
				k.most[i] = int(min(int64(k.pods), v.nodes[i].Allocatable[snapshot.Pods]))
			} else {
				k.most[i] = s.Capacity(0, slot, k.pods)
			}
		}
	})
	if len(constraintsOf(k.Pod).Spread) > 0 {
		v.with(v.engine.Open, v.vacated, alone, func(s *solve.Search) { k.spreads = v.spreadsOf(k, s) })
	}
}

func (v *survey) isShared(namespace string, ref snapshot.ClaimRef) bool {
	claim, ok := v.snap.Claim(namespace, ref.Claim)
	return !ok || len(claim.Pods) > 1
}

// A spread is a hard constraint of a kind that counts its own pods.
type spread struct {
	snapshot.Spread
	tooFew  bool
	domains []spreadDomain
}

// A spreadDomain has its eligible nodes, and the counted pods there that cannot move.
type spreadDomain struct {
	nodes []int
	fixed int64
}

// spreadsOf returns nil if it cannot tell which compiled spread is which, as when two are equal.
func (v *survey) spreadsOf(k *kind, s *solve.Search) (spreads []spread) {
	for _, rule := range constraintsOf(k.Pod).Spread {
		if !rule.Soft && rule.Selector.Matches(k.Labels) {
			spreads = append(spreads, spread{Spread: rule})
		}
	}
	if len(spreads) != len(s.Spreads) {
		return nil
	}
	for i, compiled := range s.Spreads {
		spreads[i].tooFew = compiled.TooFew
		for _, part := range compiled.Domains() {
			d := spreadDomain{fixed: compiled.Count(part)}
			for node, slot := range v.slots {
				if compiled.Of(slot) == part {
					d.nodes = append(d.nodes, node)
				}
			}
			spreads[i].domains = append(spreads[i].domains, d)
		}
	}
	return spreads
}

func (v *survey) findTies() {
	seen := map[*snapshot.PodGroup]bool{nil: true}
	for _, m := range slices.Concat(v.movers, v.movable) {
		if tree := v.treeOf(m.Pod); !seen[tree] {
			seen[tree], v.ties = true, append(v.ties, tiesOf(v.snap, tree)...)
		}
	}
}

// domainsOf returns the nodes of each domain of some keys, or each node alone if there are none.
func (v *survey) domainsOf(keys []string) (domains [][]int) {
	numbers := map[string]int{}
	for i, node := range v.nodes {
		var name []byte
		for _, key := range keys {
			name = fingerprint.AppendString(name, node.Labels[key])
		}
		if slices.ContainsFunc(keys, func(key string) bool { _, has := node.Labels[key]; return !has }) {
			continue
		}
		number, known := numbers[string(name)]
		if !known || len(keys) == 0 {
			number, numbers[string(name)], domains = len(domains), len(domains), append(domains, nil)
		}
		domains[number] = append(domains[number], i)
	}
	return domains
}
