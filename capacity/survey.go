package capacity

import (
	"maps"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A survey reads groups against the sample: the cluster with one node of each offer. It finds their
// needs, and the nodes that each pod may use on its own.
type survey struct {
	*inputs
	sample *snapshot.Snapshot
	sites  []*site // the nodes of the sample, in order of name

	needs   []*need
	members map[podName]*member
	// profiles has one for each set of pods that no node tells apart. A member's shape is
	// its index here, until the relaxation has merged those that are alike.
	profiles []profile
	known    map[string]int
	terms    map[*ledger.HeldTerm[snapshot.Node, snapshot.Pod]]int
	specs    map[*snapshot.ClaimSpec]int
	// eligibilities numbers the distinct sets of sites, as a byte for each, and sets lists them.
	eligibilities map[string]int
	sets          []string
	// doubtful is set if some node was ruled out for a pod without a proof.
	doubtful bool
}

type podName struct{ namespace, name string }

type profile struct {
	pod      *snapshot.Pod
	eligible int // in sets
}

func newSurvey(in *inputs) (*survey, error) {
	v := &survey{
		inputs: in, sample: in.snap.Fork(), members: map[podName]*member{}, known: map[string]int{}, eligibilities: map[string]int{},
		terms: map[*ledger.HeldTerm[snapshot.Node, snapshot.Pod]]int{}, specs: map[*snapshot.ClaimSpec]int{},
	}
	for _, o := range in.offers {
		if err := o.addNode(v.sample, 0, 0); err != nil {
			return nil, err
		}
	}
	store := ledger.Read(v.sample)
	for _, slot := range store.Cluster().Nodes() {
		o, _, _ := in.findNode(store.Name(slot))
		v.sites = append(v.sites, &site{Node: store.Node(slot), slot: slot, offer: o})
	}
	return v, nil
}

// add returns the need of a group, or nil if it has none: it runs already, or must wait.
func (v *survey) add(index int, group *snapshot.PodGroup) (n *need, err error) {
	strict, err := solve.Prepare(group)
	if err == nil && group.MinCount == 0 {
		strict, err = v.wholly(strict)
	}
	if err != nil {
		return nil, err
	}
	earlier := len(v.profiles)
	err = v.inspect(strict, func(p *problem.Problem) error {
		if p.Root == nil || p.Root.Quorum == 0 {
			return nil
		}
		n = &need{index: index, group: group, strict: strict}
		return v.describe(n, p)
	})
	if err != nil { // its pods would bring the fault to the others
		v.profiles = v.profiles[:earlier]
		maps.DeleteFunc(v.known, func(_ string, profile int) bool { return profile >= earlier })
	}
	if n == nil || err != nil {
		return nil, err
	}
	for _, m := range n.pods {
		v.members[podName{group.Namespace, m.pod.Name}] = m
	}
	v.needs = append(v.needs, n)
	return n, nil
}

// inspect compiles a group on the sample, without the rules that more nodes or pods can help to meet.
func (v *survey) inspect(group *solve.Prepared, look func(*problem.Problem) error) error {
	search, err := v.engine.OpenUnordered(v.sample, group, budget.New(v.overtime, budget.Default))
	if err != nil {
		return err
	}
	if err = look(search.Problem); err == nil {
		err = search.Devices.Failure()
	}
	v.doubtful = v.doubtful || !search.Devices.Sure()
	search.Close()
	return err
}

// wholly returns a group of the basic policy as a gang of all its members or subgroups that can be tried.
func (v *survey) wholly(group *solve.Prepared) (*solve.Prepared, error) {
	whole := *group.Source()
	if len(whole.Pods) == 1 && len(whole.Replicas) == 0 && whole.Name == "" {
		return group, nil
	}
	err := v.inspect(group, func(p *problem.Problem) error {
		if p.Root != nil {
			whole.MinCount = p.Root.Size + len(p.Root.Bound)
		}
		if p.Root != nil && len(whole.Subgroups) > 0 {
			whole.MinCount = v.subgroupsThatRun(&whole)
			for _, child := range slices.Concat(p.Root.Runs...) {
				whole.MinCount += child.Weight
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return solve.Prepare(&whole)
}

// subgroupsThatRun counts those that add to the quorum of a group by their bound members.
func (v *survey) subgroupsThatRun(root *snapshot.PodGroup) int {
	var running func(g *snapshot.PodGroup) int
	running = func(g *snapshot.PodGroup) (n int) {
		if len(g.Subgroups) == 0 {
			return len(slices.Collect(v.sample.Members(root.Namespace, g.Name)))
		}
		for _, sub := range g.Subgroups {
			if !sub.Optional && running(sub) >= max(sub.MinCount, 1) {
				n++
			}
		}
		return n
	}
	return running(root)
}

func (v *survey) describe(n *need, p *problem.Problem) error {
	n.ordered = p.Ordered()
	n.plain = !n.ordered && !p.Root.HasSets && !p.Patterned() && len(p.Limits)+len(n.group.MinResources) == 0
	n.enforced = p.Enforced()
	n.prefers = slices.ContainsFunc(p.Units, func(u *problem.Unit) bool { return len(u.Preferred) > 0 }) ||
		slices.ContainsFunc(p.Shapes, func(s problem.Shape) bool { return hasPreferences(s.Pod.Constraints) })
	c := chooser{need: n, problem: p, members: make([][]*member, len(p.Lots))}
	for _, lot := range p.Lots {
		shape := v.profileOf(p, lot)
		for _, pod := range lot.Pods {
			if v.members[podName{pod.Namespace, pod.Name}] != nil {
				return &snapshot.Error{Code: snapshot.ErrInvalid, Object: p.Object("pod", pod.Name), Detail: "is in two groups"}
			}
			if p.Root.HasSets { // the tree stands for a rule that was rewritten
				pod = withoutAntiAffinity(pod)
			}
			c.members[lot.ID] = append(c.members[lot.ID], &member{need: n, pod: pod, shape: shape})
		}
	}
	n.pods = slices.Concat(c.members...)
	c.choose(p.Root, nil, true)
	if p.Ties != nil || p.Volumes.Tied() {
		n.read(hostname)
	}
	if len(p.Limits) > 0 {
		for _, limit := range ledger.Read(v.sample).Limits() {
			n.read(limit.Keys...)
		}
	}
	return nil
}

func hasPreferences(c *snapshot.Constraints) bool {
	return len(c.PreferredNodes)+len(c.PreferredPods) > 0 || slices.ContainsFunc(c.Spread, func(s snapshot.Spread) bool { return s.Soft })
}

func withoutAntiAffinity(pod *snapshot.Pod) *snapshot.Pod {
	bare, constraints := *pod, *pod.Constraints
	constraints.AntiAffinity, bare.Constraints = nil, &constraints
	return &bare
}

// profileOf tests every site for a lot, unless that was done for pods that are alike in all that a test reads.
func (v *survey) profileOf(p *problem.Problem, lot *problem.Lot) int {
	pod, homes := p.Shapes[lot.Shape].Pod, homesOf(p, lot.Unit)
	key := string(fingerprint.AppendBool(fingerprint.Append(v.keyOf(pod), &homes), p.Source.Queue != ""))
	if i, ok := v.known[key]; ok {
		return i
	}
	eligible := make([]byte, len(v.sites))
	for i, at := range v.sites {
		if p.Capacity(lot.Shape, at.slot, 1) > 0 && at.isIn(homes) {
			eligible[i] = 1
		}
	}
	v.meter.Tick(8 * len(eligible))
	v.known[key], v.profiles = len(v.profiles), append(v.profiles, profile{pod, v.setOf(eligible)})
	v.doubtful = v.doubtful || v.isNamedBy(pod.Constraints)
	return v.known[key]
}

func (v *survey) setOf(eligible []byte) int {
	set, ok := v.eligibilities[string(eligible)]
	if !ok {
		set, v.sets = len(v.sets), append(v.sets, string(eligible))
		v.eligibilities[v.sets[set]] = set
	}
	return set
}

// homesOf returns the labels of the domains to which bound members tie a unit.
func homesOf(p *problem.Problem, u *problem.Unit) map[string]string {
	homes := map[string]string{}
	for ; u != nil; u = u.Parent {
		for _, key := range u.Required {
			if len(u.Bound) > 0 {
				homes[key] = p.Node(u.Bound[0]).Labels[key]
			}
		}
	}
	return homes
}

func (v *survey) keyOf(pod *snapshot.Pod) []byte {
	key := mapkey.Append(fingerprint.AppendString(nil, pod.Namespace), pod.Priority)
	key = fingerprint.Append(fingerprint.Append(fingerprint.Append(key, &pod.Requests), &pod.Portions), pod.Constraints)
	for _, ref := range pod.Claims {
		key = mapkey.Append(fingerprint.AppendString(fingerprint.AppendString(key, ref.Name), ref.Claim), number(v.specs, ref.Spec))
		if ref.Spec == nil && ref.Claim == "" {
			key = fingerprint.AppendString(key, pod.Group)
		}
	}
	if len(pod.Constraints.Mounts) > 0 { // a claim may be named after its pod
		key = fingerprint.AppendString(key, pod.Name)
	}
	store := ledger.Read(v.sample)
	if store.AnyTagged(ledger.Tag{Kind: ledger.Nominated, Text: ledger.Yes}, nil) { // their terms are in no index
		return fingerprint.Append(key, &pod.Labels)
	}
	var terms []int
	for _, term := range store.TermsSelecting(pod) {
		terms = append(terms, number(v.terms, term))
	}
	slices.Sort(terms)
	key = fingerprint.Append(key, &terms)
	for _, label := range v.filterLabels {
		value, ok := pod.Labels[label]
		key = fingerprint.AppendString(fingerprint.AppendBool(key, ok), value)
	}
	return key
}

// number returns that of a key, from zero in the order in which they are met.
func number[K comparable](numbers map[K]int, key K) int {
	if _, ok := numbers[key]; !ok {
		numbers[key] = len(numbers)
	}
	return numbers[key]
}
