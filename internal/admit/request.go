package admit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// Applies reports whether quota bears on a group, which may be nil: it is in a queue, or one of
// its pods has a cap.
func Applies(g *snapshot.PodGroup) bool {
	if g == nil {
		return false
	}
	capped := func(pod *snapshot.Pod) bool { return pod.Charge != nil && len(pod.Charge.Caps) > 0 }
	for i := range g.Pods {
		if capped(&g.Pods[i]) {
			return true
		}
	}
	for i := range g.Replicas {
		if capped(&g.Replicas[i].Template) {
			return true
		}
	}
	return g.Queue != "" || slices.ContainsFunc(g.Subgroups, Applies)
}

// A request is what a group asks of the queues of one snapshot.
type request struct {
	snap     *snapshot.Snapshot
	prepared *gang.Prepared
	group    *snapshot.PodGroup
	// tree has the pods that could be placed. If its Root is nil, so is all that follows.
	tree *problem.Group

	view   *forest.View
	node   *forest.Node    // nil for a group that has only caps
	queue  *snapshot.Queue // that of node
	barred string          // why no use of the queues would admit it, if that is so

	sets     []*podSet
	setByKey map[string]*podSet
	choices  []choice
	caps     []need
}

// A podSet is the pods that take the same flavors: those that agree in what they consume and in
// the nodes that they choose.
type podSet struct {
	index int
	pod   *snapshot.Pod // any one
	group string        // the leaf that has that pod
}

// A choice is the flavors that one set could take for some resources that a queue lists together.
type choice struct {
	set       *podSet
	resources []string // those that the set consumes
	flavors   []*snapshot.Flavor
}

func newRequest(view *forest.View, snap *snapshot.Snapshot, prepared *gang.Prepared) (*request, error) {
	tree, err := (*solve.Prepared)(prepared).On(snap)
	if err != nil {
		return nil, err
	}
	r := &request{snap: snap, prepared: prepared, group: tree.Source, tree: tree, view: view, setByKey: map[string]*podSet{}}
	if tree.Root == nil {
		return r, nil
	}
	r.findCaps()
	if name := r.group.Queue; name != "" && r.barred == "" {
		r.barred = snap.QueueRefusal(name)
		if r.barred == "" {
			r.node = view.Node(name)
			r.queue, _ = snap.Queue(name)
			r.findSets()
		}
	}
	return r, nil
}

// hasQuorum reports whether the group runs already, so that its pending pods are extras.
func (r *request) hasQuorum() bool { return r.tree.Root.Quorum == 0 && r.group.MinCount > 0 }

func (r *request) findCaps() {
	var names []string
	for _, lot := range r.tree.Lots {
		if charge := lot.Pods[0].Charge; charge != nil {
			names = append(names, charge.Caps...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if why := r.snap.QueueRefusal(name); why != "" {
			r.barred = why
			return
		}
		n := r.view.Node(name)
		for _, id := range n.Pairs() {
			if pair := r.view.Pair(id); pair.Flavor == "" && n.Lists(id) {
				r.caps = r.appendNeed(r.caps, n, id, func(pod *snapshot.Pod) int64 {
					if pod.Charge == nil || !slices.Contains(pod.Charge.Caps, name) {
						return 0
					}
					return pod.Consumes(pair.Resource)
				})
			}
		}
	}
}

func setKey(pod *snapshot.Pod) string {
	key := fingerprint.Append(fingerprint.Append(nil, &pod.Requests), &pod.Draws)
	c := constraintsOf(pod)
	return string(fingerprint.Append(fingerprint.Append(fingerprint.Append(key, &c.NodeSelector), &c.NodeAffinity), &c.Tolerations))
}

func constraintsOf(pod *snapshot.Pod) *snapshot.Constraints {
	if pod.Constraints == nil {
		return &snapshot.Constraints{}
	}
	return pod.Constraints
}

// setOf returns nil for a pod that is like none that could be placed.
func (r *request) setOf(pod *snapshot.Pod) *podSet { return r.setByKey[setKey(pod)] }

// findSets goes by the shapes, which are in order of name.
func (r *request) findSets() {
	lots := slices.SortedStableFunc(slices.Values(r.tree.Lots), func(a, b *problem.Lot) int { return a.Shape - b.Shape })
	for _, lot := range slices.CompactFunc(lots, func(a, b *problem.Lot) bool { return a.Shape == b.Shape }) {
		key := setKey(lot.Pods[0])
		if r.setByKey[key] == nil && r.barred == "" {
			set := &podSet{len(r.sets), lot.Pods[0], lot.Unit.Group}
			r.sets, r.setByKey[key] = append(r.sets, set), set
			r.addChoices(set)
		}
	}
}

func (r *request) addChoices(set *podSet) {
	first, listed := len(r.choices), map[string]bool{}
	for _, f := range r.queue.Flavors {
		resources := slices.DeleteFunc(slices.Sorted(maps.Keys(f.Resources)), func(name string) bool { return set.pod.Consumes(name) == 0 })
		if len(resources) == 0 {
			continue
		}
		i := slices.IndexFunc(r.choices[first:], func(c choice) bool { return c.resources[0] == resources[0] })
		if i < 0 {
			i, r.choices = len(r.choices)-first, append(r.choices, choice{set: set, resources: resources})
		}
		if flavor, _ := r.snap.Flavor(f.Flavor); suits(flavor, constraintsOf(set.pod)) {
			r.choices[first+i].flavors = append(r.choices[first+i].flavors, flavor)
		}
		for _, name := range resources {
			listed[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(set.pod.Requests)) {
		if r.queue.OnlyListed && set.pod.Requests[name] > 0 && !listed[name] {
			r.barred = fmt.Sprintf("the queue %q has no quota for %s, which the pod %q requests", r.queue.Name, name, set.pod.Name)
			return
		}
	}
	for i := first; i < len(r.choices); i++ {
		c := &r.choices[i]
		r.followMembers(c)
		if len(c.flavors) == 0 {
			r.barred = fmt.Sprintf("the queue %q has no flavor of %s whose labels and taints suit the pod %q", r.queue.Name, c.resources[0], set.pod.Name)
		}
	}
}

// followMembers leaves a choice only the flavor of a bound member like its pods, if there is one.
func (r *request) followMembers(c *choice) {
	if len(c.flavors) < 2 {
		return
	}
	for member := range r.snap.Members(r.group.Namespace, c.set.group) {
		if member.Terminating || member.Queue() != r.queue.Name || !fingerprint.EqualMaps(member.Requests, c.set.pod.Requests) {
			continue
		}
		if i := slices.IndexFunc(c.flavors, func(f *snapshot.Flavor) bool { return f.Name == member.Charge.Flavors[c.resources[0]] }); i >= 0 {
			c.flavors = c.flavors[i : i+1]
			return
		}
	}
}

// suits reports whether a pod tolerates a flavor, and chooses no nodes that its labels rule out.
func suits(f *snapshot.Flavor, c *snapshot.Constraints) bool {
	agrees := func(term snapshot.NodeTerm) bool {
		return !slices.ContainsFunc(term.Labels, func(r snapshot.Requirement) bool {
			_, known := f.NodeLabels[r.Key]
			return known && !snapshot.Selector{r}.Matches(f.NodeLabels)
		})
	}
	return f.Admits(c) && !contradict(f.NodeLabels, c.NodeSelector) && (len(c.NodeAffinity) == 0 || slices.ContainsFunc(c.NodeAffinity, agrees))
}

func contradict(a, b map[string]string) bool {
	for key, value := range a {
		if other, ok := b[key]; ok && other != value {
			return true
		}
	}
	return false
}

// nominees returns the group's own pods that the snapshot has as nominated, and charged. Any plan
// takes their place.
func (r *request) nominees() (pods []*snapshot.Pod) {
	if !ledger.Read(r.snap).AnyTagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}, nil) {
		return nil
	}
	for _, lot := range r.tree.Lots {
		for _, id := range lot.IDs {
			if known, ok := r.snap.Pod(r.group.Namespace, id.Name); ok && known.NominatedNode != "" && known.Charge != nil {
				pods = append(pods, known)
			}
		}
	}
	return pods
}

// releaseNominees takes them out of the view.
func (r *request) releaseNominees() {
	for _, pod := range r.nominees() {
		if name := pod.Queue(); name != "" {
			r.view.Node(name).ChargeAll(appendAmounts(nil, r.view, pod, pod.Charge.Flavors), -1)
		}
		for _, name := range pod.Charge.Caps {
			r.view.Node(name).ChargeAll(appendAmounts(nil, r.view, pod, nil), -1)
		}
	}
}

// appendAmounts adds to some amounts what a pod takes in the given flavors.
func appendAmounts(amounts []forest.Amount, view *forest.View, pod *snapshot.Pod, flavors map[string]string) []forest.Amount {
	for resource, amount := range ledger.Consumption(pod.Requests, pod.Draws) {
		id := view.ID(forest.Pair{Flavor: flavors[resource], Resource: resource})
		if i := slices.IndexFunc(amounts, func(a forest.Amount) bool { return a.ID == id }); i >= 0 {
			amounts[i].Value = wide.Add(amounts[i].Value, amount)
		} else {
			amounts = append(amounts, forest.Amount{ID: id, Value: amount})
		}
	}
	return amounts
}

// amountOf returns how much of a pair some amounts have.
func amountOf(amounts []forest.Amount, id forest.ID) int64 {
	for _, a := range amounts {
		if a.ID == id {
			return a.Value
		}
	}
	return 0
}
