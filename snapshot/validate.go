package snapshot

import (
	"fmt"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// The largest group that is accepted.
const (
	MaxGroupPods  = 1 << 20 // pods listed in the whole tree
	MaxGroupDepth = 16      // levels of subgroups, and of segments in one group
)

// A flaw is what is wrong with one field. The zero value is none.
type flaw struct{ field, detail string }

func flawf(field, format string, args ...any) flaw {
	return flaw{field, fmt.Sprintf(format, args...)}
}

// first returns the first of the flaws that is one.
func first(flaws ...flaw) flaw {
	for _, f := range flaws {
		if f != (flaw{}) {
			return f
		}
	}
	return flaw{}
}

// each returns the first flaw among the items of a list.
func each[T any](field string, items []T, check func(T) flaw) flaw {
	for i, item := range items {
		if f := check(item); f != (flaw{}) {
			return f.under(fmt.Sprintf("%s[%d]", field, i))
		}
	}
	return flaw{}
}

func must(ok bool, field, detail string) flaw {
	if ok {
		return flaw{}
	}
	return flaw{field, detail}
}

// under returns f as seen from the struct that has the given field.
func (f flaw) under(field string) flaw {
	return must(f == flaw{}, field+f.field, f.detail)
}

func (f flaw) in(kind, namespace, name string) error {
	if f == (flaw{}) {
		return nil
	}
	return invalid(objectName(kind, namespace, name), f.field, f.detail)
}

func (r Resources) flaw(field string) flaw {
	if _, ok := r[ledger.Devices]; ok {
		return flawf(field, "has the reserved name %q", ledger.Devices)
	}
	var worst flaw // the first by name, so that the error does not depend on map order
	for name, amount := range r {
		if amount >= 0 {
			continue
		}
		if f := flawf(fmt.Sprintf("%s[%q]", field, name), "%d is negative", amount); worst.field == "" || f.field < worst.field {
			worst = f
		}
	}
	return worst
}

func (n *Node) validate() error {
	return first(
		must(n.Name != "", "Name", "is empty"),
		n.Allocatable.flaw("Allocatable"),
		each("Taints", n.Taints, func(t Taint) flaw { return t.Effect.flaw() }),
	).in("node", "", n.Name)
}

func (e Effect) flaw() flaw {
	if e == NoSchedule || e == NoExecute || e == PreferNoSchedule {
		return flaw{}
	}
	return flawf(".Effect", "unknown effect %q", e)
}

func (l *Limit) validate(name string) error {
	return first(
		must(len(l.Keys) > 0 && !slices.Contains(l.Keys, ""), "Keys", "must name at least one label, and no empty one"),
		must(len(l.Values) == 0 || len(l.Values) == len(l.Keys), "Values", "must be empty or as many as Keys"),
		must(l.Resource != "", "Resource", "is empty"),
		must(l.Max >= 0, "Max", "is negative"),
	).in("limit", "", name)
}

// flaw passes over the specs in valid, as claimsFlaw does.
func (p *Pod) flaw(valid map[*ClaimSpec]bool) flaw {
	return first(p.ownFlaw(), p.templateFlaw(), p.claimsFlaw(valid))
}

func (p *Pod) ownFlaw() flaw {
	return first(
		must(p.Name != "", "Name", "is empty"),
		must(p.Rank == nil || *p.Rank >= 0 && *p.Rank < 1<<30, "Rank", "must be from 0 to 2^30-1"),
	)
}

// templateFlaw is the same for pods that sharesTemplate.
func (p *Pod) templateFlaw() flaw {
	_, asksForSlots := p.Requests[Pods]
	return first(
		must(!asksForSlots, `Requests["pods"]`, "cannot be requested: every pod takes one"),
		p.Requests.flaw("Requests"),
		p.portionsFlaw(),
		p.Draws.flaw("Draws"),
		p.Charge.flaw(),
		p.Constraints.flaw(),
	)
}

func (p *Pod) sharesTemplate(q *Pod) bool {
	return p.Constraints == q.Constraints && p.Charge == q.Charge && fingerprint.SameMap(p.Requests, q.Requests) &&
		fingerprint.SameMap(p.Portions, q.Portions) && fingerprint.SameMap(p.Draws, q.Draws)
}

func (p *Pod) claimsFlaw(valid map[*ClaimSpec]bool) flaw {
	if len(p.Claims)+len(p.NominatedDevices) == 0 {
		return flaw{}
	}
	return first(claimsFlaw(p.Claims, valid), each("NominatedDevices", p.NominatedDevices, AllocatedDevice.flaw))
}

func (c *Constraints) flaw() flaw {
	if c == nil {
		return flaw{}
	}
	return first(
		each("Constraints.NodeAffinity", c.NodeAffinity, NodeTerm.flaw),
		each("Constraints.Tolerations", c.Tolerations, Toleration.flaw),
		each("Constraints.HostPorts", c.HostPorts, func(p HostPort) flaw { return must(p.Port > 0, ".Port", "is zero") }),
		each("Constraints.Affinity", c.Affinity, PodTerm.flaw),
		each("Constraints.AntiAffinity", c.AntiAffinity, PodTerm.flaw),
		each("Constraints.Spread", c.Spread, Spread.flaw),
		each("Constraints.VolumeAffinity", c.VolumeAffinity, func(ts NodeTerms) flaw { return each("", ts, NodeTerm.flaw) }),
		each("Constraints.Mounts", c.Mounts, Mount.flaw),
		each("Constraints.PreferredNodes", c.PreferredNodes, func(p NodePreference) flaw { return p.Term.flaw().under(".Term") }),
		each("Constraints.PreferredPods", c.PreferredPods, func(p PodPreference) flaw { return p.Term.flaw().under(".Term") }),
	)
}

func (r Requirement) flaw() flaw {
	switch r.Operator {
	case In, NotIn:
		return flaw{}
	case Exists, DoesNotExist:
		return must(len(r.Values) == 0, ".Values", "must be empty with this operator")
	case GreaterThan, LessThan:
		return must(len(r.Values) == 1, ".Values", "must be exactly one with this operator")
	default:
		return flawf(".Operator", "unknown operator %q", r.Operator)
	}
}

func (t Toleration) flaw() flaw {
	if !slices.Contains([]Operator{"", Exists, GreaterThan, LessThan}, t.Operator) {
		return flawf(".Operator", "unknown operator %q", t.Operator)
	}
	if t.Effect == "" {
		return flaw{}
	}
	return t.Effect.flaw()
}

func (t NodeTerm) flaw() flaw {
	return first(each(".Labels", t.Labels, Requirement.flaw), each(".Name", t.Name, Requirement.flaw))
}

func (t PodTerm) flaw() flaw {
	return first(
		must(t.TopologyKey != "", ".TopologyKey", "is empty"),
		each(".Selector", t.Selector, Requirement.flaw),
		each(".NamespaceSelector", t.NamespaceSelector, Requirement.flaw),
	)
}

func (s Spread) flaw() flaw {
	return first(
		must(s.TopologyKey != "", ".TopologyKey", "is empty"),
		must(s.MaxSkew >= 1, ".MaxSkew", "must be at least 1"),
		must(s.MinDomains >= 0, ".MinDomains", "is negative"),
		each(".Selector", s.Selector, Requirement.flaw),
	)
}

func levelsFlaw(field string, levels []string) flaw {
	if len(levels) > MaxGroupDepth {
		return flaw{field, "has too many entries"}
	}
	for i, level := range levels {
		if level == "" || slices.Contains(levels[:i], level) {
			return flaw{field, "has an empty or repeated label"}
		}
	}
	return flaw{}
}

func (t *Topology) flaw() flaw {
	var outer int
	return first(
		levelsFlaw("Topology.Levels", t.Levels),
		levelsFlaw("Topology.Spared", t.Spared),
		must(!t.Balanced || t.Preferred != "", "Topology.Balanced", "needs a preferred level to balance over"),
		must(len(t.Segments) <= MaxGroupDepth, "Topology.Segments", "has too many entries"),
		each("Topology.Segments", t.Segments, func(s Segment) flaw {
			divides := s.Size >= 1 && outer%s.Size == 0
			outer = s.Size
			return first(
				must(s.Key != "", ".Key", "is empty"),
				must(divides, ".Size", "must be at least 1 and divide the size before it"),
			)
		}),
	)
}

// Validate returns an [ErrInvalid] error that names the first thing wrong with
// the tree, or nil. It takes time in proportion to the number of pods.
func (g *PodGroup) Validate() error {
	if g == nil {
		return invalid("group", "", "is nil")
	}
	v := groupValidator{namespace: g.Namespace, queue: g.Queue, groups: map[string]bool{}, specs: map[*ClaimSpec]bool{}}
	return v.validate(g, 1)
}

type groupValidator struct {
	namespace, queue string
	groups, pods     map[string]bool // the names seen so far
	specs            map[*ClaimSpec]bool
	mounts           map[string]*Mount // one with a Request for each claim
}

func (v *groupValidator) validate(g *PodGroup, depth int) error {
	room := MaxGroupPods - len(v.pods) - len(g.Pods)
	for _, r := range g.Replicas {
		room -= min(max(r.Count, 0), max(room, 0)+1)
	}
	composite := len(g.Subgroups) > 0
	f := first(
		must(g.Name != "" || depth == 1, "Name", "is empty in a subgroup"),
		must(!v.groups[g.Name], "Name", "is used twice in the tree"),
		must(depth <= MaxGroupDepth, "Subgroups", "are nested too deep"),
		must(g.Namespace == "" || g.Namespace == v.namespace, "Namespace", "differs from that of the root"),
		must(g.MinCount >= 0, "MinCount", "is negative"),
		must(g.EvictedBelow == 0 || g.EvictedBelow > 0 && g.EvictedWhole, "EvictedBelow", "is negative, or lacks EvictedWhole"),
		must(!g.Optional || depth > 1, "Optional", "is only for a subgroup"),
		g.MinResources.flaw("MinResources"),
		must(!composite || len(g.Pods)+len(g.Replicas) == 0, "Subgroups", "cannot stand beside Pods or Replicas"),
		must(!composite || len(g.Topology.Segments) == 0, "Topology.Segments", "cannot stand beside Subgroups"),
		must(!slices.Contains(g.Subgroups, nil), "Subgroups", "has a nil entry"),
		must(len(g.Claims) == 0 || !composite && g.Name != "", "Claims", "need a group with a name and no subgroups"),
		claimsFlaw(g.Claims, v.specs),
		each("Claims", g.Claims, func(r ClaimRef) flaw { return must(r.Claim != "" || r.Spec != nil, "", "needs a Claim or a Spec") }),
		g.Topology.flaw(),
		each("Replicas", g.Replicas, func(r Replicas) flaw {
			return first(must(r.Count >= 0, ".Count", "is negative"), must(r.Template.Name != "", ".Template.Name", "is empty"))
		}),
	)
	if room < 0 {
		f = flawf("", "has more than %d pods", MaxGroupPods)
	}
	if err := f.in("group", v.namespace, g.Name); err != nil {
		return err
	}
	v.groups[g.Name] = true
	if v.pods == nil {
		v.pods = make(map[string]bool, g.size())
	}
	var last Pod // whose template is valid
	for pod := range g.Members() {
		var template flaw
		if !pod.sharesTemplate(&last) {
			template, last = pod.templateFlaw(), pod
		}
		if err := v.memberFlaw(g, &pod, template).in("pod", v.namespace, pod.Name); err != nil {
			return err
		}
	}
	for _, sub := range g.Subgroups {
		if err := v.validate(sub, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// memberFlaw also notes the pod's name as seen.
func (v *groupValidator) memberFlaw(g *PodGroup, pod *Pod, template flaw) flaw {
	others := len(v.pods)
	v.pods[pod.Name] = true
	return first(
		pod.ownFlaw(), template, pod.claimsFlaw(v.specs), v.requestsFlaw(pod),
		each("Claims", pod.Claims, func(r ClaimRef) flaw {
			_, listed := g.claim(r.Name)
			return must(listed || r.Claim != "" || r.Spec != nil, "", "needs a Claim, a Spec or an entry of its name in the group")
		}),
		must(pod.Charge == nil || !slices.Contains(pod.Charge.Caps, v.queue), "Charge.Caps", "has the queue of the group"),
		must(pod.Rank != nil || len(g.Topology.Segments) == 0, "Rank", "is needed in a group with segments"),
		must(len(v.pods) > others, "Name", "is used twice in the group"),
		must(pod.Namespace == "" || pod.Namespace == v.namespace, "Namespace", "differs from that of its group"),
		must(pod.Group == "" || pod.Group == g.Name, "Group", "differs from the group that lists the pod"),
	)
}
