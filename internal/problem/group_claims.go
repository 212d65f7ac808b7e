package problem

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/snapshot"
)

// A claim is an entry of a pending pod's claims, as its shape sees it.
type claim struct {
	entry string
	// spec is what to allocate, or nil if the claim has its devices, which can be
	// used from nodes.
	spec  *snapshot.ClaimSpec
	nodes snapshot.NodeTerms
	// shared is the claim's name if other pending pods have it too, and group that of
	// the group whose entry it is.
	shared, group string
	// places is how many more pods the claim can be reserved for, or unlimited.
	places int
}

const unlimited = -1

// noteClaims records what a snapshot could change about the claims of a pod.
func (g *Group) noteClaims(pod *snapshot.Pod) {
	for _, ref := range pod.Claims {
		if ref.Spec == nil {
			g.namesClaims = true
		} else if n := len(g.ownSpecs); n == 0 || !slices.Contains(g.ownSpecs[max(n-len(pod.Claims), 0):], ref.Spec) {
			g.ownSpecs = append(g.ownSpecs, ref.Spec)
		}
	}
}

// readsClaims reports whether the shapes of g may be different on a snapshot.
func (g *Group) readsClaims(snap *snapshot.Snapshot) bool {
	return g.namesClaims || slices.ContainsFunc(g.ownSpecs, func(spec *snapshot.ClaimSpec) bool { return missingClass(snap, spec.Requests) != "" })
}

func missingClass(snap *snapshot.Snapshot, requests []snapshot.DeviceRequest) string {
	for _, r := range requests {
		if len(r.FirstAvailable) > 0 {
			if class := missingClass(snap, r.FirstAvailable); class != "" {
				return class
			}
		} else if _, ok := snap.DeviceClassFor(snapshot.ClassResourcePrefix + r.Class); !ok && r.Class != "" {
			return r.Class
		}
	}
	return ""
}

// resolveClaims gives the pending members their claims, and a gate for each that
// they must wait for. Without a snapshot it knows only those of a pod's own.
func (g *Group) resolveClaims(pending []member, snap *snapshot.Snapshot) {
	users := map[string]int{}
	for i := range pending {
		m := &pending[i]
		for _, ref := range m.pod.Claims {
			c := claim{entry: ref.Name, spec: ref.Spec, places: unlimited}
			if snap != nil {
				c = g.resolve(m, snap.ClaimOf(g.Source.Namespace, m.leaf, m.pod.Name, ref), c, snap)
			}
			if c.shared != "" && slices.ContainsFunc(m.claims, func(other claim) bool { return other.shared == c.shared }) {
				continue // one claim under two names
			}
			m.claims = append(m.claims, c)
			users[c.shared]++
		}
	}
	for _, m := range pending {
		for i := range m.claims {
			c := &m.claims[i]
			if users[c.shared] <= c.places {
				c.places = unlimited
			}
			// A claim that ties no pods together must not split their shape.
			if c.places == unlimited && (c.spec == nil || users[c.shared] == 1) {
				c.shared = ""
			}
		}
	}
}

func (g *Group) resolve(m *member, use snapshot.ClaimUse, c claim, snap *snapshot.Snapshot) claim {
	c.spec = use.Spec
	if use.Shared {
		c.shared = use.Name
	}
	if use.OfGroup {
		c.group = m.leaf.Name
	} else if use.Shared && (use.Claim == nil || !slices.Contains(use.Claim.Pods, m.pod.Name)) {
		c.places = snapshot.MaxClaimPods
	}
	if use.Claim != nil && c.places != unlimited {
		c.places = max(c.places-len(use.Claim.Pods), 0)
	}
	if use.Claim != nil && use.Claim.Allocation != nil {
		c.nodes = use.Claim.Allocation.Nodes
		for i := 0; !use.Claim.Kept && i < len(use.Claim.Pods); i++ {
			g.keepers[use.Claim.Pods[i]] = true
		}
	}
	gate := use.Gate
	if use.Spec != nil {
		if class := missingClass(snap, use.Spec.Requests); class != "" {
			gate = fmt.Sprintf("the device class %q is missing", class)
		}
	}
	if gate != "" {
		m.gate("its claim " + strconv.Quote(c.entry) + ", as " + gate)
	}
	return c
}

// A specNumbers numbers claim specs by their content.
type specNumbers struct {
	byPointer map[*snapshot.ClaimSpec]int
	byText    map[string]int
}

// appendClaims appends what tells a pod's claims from those of another.
func (n *specNumbers) appendClaims(key []byte, claims []claim) []byte {
	for _, c := range claims {
		key = strconv.AppendInt(append(key, ';'), int64(n.of(c.spec)), 10)
		key = strconv.AppendInt(append(key, ','), int64(c.places), 10)
		for _, text := range [...]string{c.entry, c.shared, c.group} {
			key = append(append(key, text...), 0)
		}
		if len(c.nodes) > 0 {
			key = fmt.Appendf(key, "%q", c.nodes)
		}
	}
	return key
}

func (n *specNumbers) of(spec *snapshot.ClaimSpec) int {
	if number, ok := n.byPointer[spec]; ok || spec == nil {
		return number
	}
	if n.byPointer == nil {
		n.byPointer, n.byText = map[*snapshot.ClaimSpec]int{}, map[string]int{}
	}
	text := fmt.Sprintf("%q%s", spec.Constraints, requestsText(spec.Requests))
	if n.byText[text] == 0 {
		n.byText[text] = len(n.byText) + 1
	}
	n.byPointer[spec] = n.byText[text]
	return n.byPointer[spec]
}

func requestsText(requests []snapshot.DeviceRequest) (text string) {
	for _, r := range requests {
		text += fmt.Sprintf("(%q%s%q%q%d%t%q%q%t)",
			r.Name, requestsText(r.FirstAvailable), r.Class, r.Selectors, r.Count, r.All, r.Capacity, r.Tolerations, r.AdminAccess)
	}
	return text
}
