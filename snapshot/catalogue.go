package snapshot

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/inventory"
)

// A catalogue holds the device objects as they were given. What follows from them
// is in the inventory.
type catalogue struct {
	slices     cow.Set[sliceByName]
	poolSlices cow.Set[sliceByPool]

	classes    cow.Set[classByName]
	servers    cow.Set[classByResource] // the classes that have a Resource
	classCount int

	claims       cow.Set[claimEntry]
	reservations cow.Set[reservation] // one for each of the Pods of each claim
}

type claimEntry struct {
	namespace, name string
	claim           *Claim
}

func (a claimEntry) Less(b claimEntry) bool {
	return a.namespace < b.namespace || a.namespace == b.namespace && a.name < b.name
}

type reservation struct{ namespace, pod, claim string }

func (a reservation) Less(b reservation) bool {
	return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.pod, b.pod), strings.Compare(a.claim, b.claim)) < 0
}

// SetClaim adds a claim, or replaces the one of the same namespace and name. It
// records a fact and checks no rule: the devices may be unknown or held already.
func (s *Snapshot) SetClaim(claim Claim) error {
	if err := claim.flaw().in("claim", claim.Namespace, claim.Name); err != nil {
		return err
	}
	s.setClaim(&claim)
	return nil
}

func (s *Snapshot) setClaim(claim *Claim) {
	s.RemoveClaim(claim.Namespace, claim.Name)
	owner := s.write().Owner()
	s.claims.Put(owner, claimEntry{claim.Namespace, claim.Name, claim})
	for _, pod := range claim.Pods {
		s.reservations.Put(owner, reservation{claim.Namespace, pod, claim.Name})
	}
	if claim.Allocation != nil {
		s.refresh(s.pools().Hold(owner, holds(claim.Allocation.Devices)))
	}
}

// RemoveClaim removes a claim, which frees its devices, and reports whether there
// was one.
func (s *Snapshot) RemoveClaim(namespace, name string) bool {
	claim, ok := s.Claim(namespace, name)
	if !ok {
		return false
	}
	owner := s.write().Owner()
	s.claims.Delete(owner, claimEntry{namespace: namespace, name: name})
	for _, pod := range claim.Pods {
		s.reservations.Delete(owner, reservation{namespace, pod, name})
	}
	if claim.Allocation != nil {
		s.refresh(s.pools().Release(owner, holds(claim.Allocation.Devices)))
	}
	return true
}

// Claim finds a claim by name.
func (s *Snapshot) Claim(namespace, name string) (*Claim, bool) {
	found, ok := s.claims.Get(claimEntry{namespace: namespace, name: name})
	return found.claim, ok
}

// ClaimsReservedFor yields the claims that list a pod among their Pods, in order of name.
func (s *Snapshot) ClaimsReservedFor(namespace, pod string) iter.Seq[*Claim] {
	return func(yield func(*Claim) bool) {
		for r := range s.reservations.From(reservation{namespace: namespace, pod: pod}) {
			if r.namespace != namespace || r.pod != pod {
				return
			}
			if claim, _ := s.Claim(namespace, r.claim); !yield(claim) {
				return
			}
		}
	}
}

// holds returns what some allocated devices use up.
func holds(devices []AllocatedDevice) []inventory.Hold {
	all := make([]inventory.Hold, 0, len(devices))
	for _, d := range devices {
		if !d.AdminAccess {
			all = append(all, inventory.NewHold(d.pool(), d.Device, d.Shared, d.Consumed))
		}
	}
	return all
}

// unreserve takes a pod off its claims, and frees those that nothing else keeps.
func (s *Snapshot) unreserve(namespace, pod string) {
	for {
		r, ok := s.reservations.Ceil(reservation{namespace: namespace, pod: pod})
		if !ok || r.namespace != namespace || r.pod != pod {
			return
		}
		old, _ := s.Claim(namespace, r.claim)
		claim := *old
		claim.Pods = slices.DeleteFunc(slices.Clone(old.Pods), func(name string) bool { return name == pod })
		switch {
		case len(claim.Pods) > 0 || claim.Kept:
			s.reservations.Delete(s.write().Owner(), r)
			s.claims.Put(s.write().Owner(), claimEntry{namespace, claim.Name, &claim})
		case strings.HasPrefix(claim.Name, ownClaim(pod, "")):
			s.RemoveClaim(namespace, claim.Name)
		default:
			claim.Pods, claim.Allocation = nil, nil
			s.setClaim(&claim)
		}
	}
}

// ownClaim and groupClaim name the claims that Apply makes. No name in Kubernetes
// has a slash.
func ownClaim(pod, entry string) string     { return pod + "/" + entry }
func groupClaim(group, entry string) string { return "group/" + group + "/" + entry }

// A ClaimUse is what an entry in a pod's claims stands for.
type ClaimUse struct {
	// Name is that of the claim, in the pod's namespace, whether or not it exists
	// yet. Pods share a claim if and only if they have the same Name for it.
	Name string
	// Claim is nil unless the claim exists. A pod's own never does: it is made
	// afresh whenever the pod is placed.
	Claim *Claim
	// Spec is what a plan has to allocate. It is nil if the claim has its devices.
	Spec *ClaimSpec
	// Shared is set unless the claim is the pod's own. OfGroup is set if it is also
	// an entry, of the same name, in the claims of the pod's group.
	Shared, OfGroup bool
	// Gate, if not empty, says why the pod cannot use the claim now.
	Gate string
}

// ClaimOf resolves an entry in the claims of the named pod. The group is the one
// that lists the pod, and the namespace that of its root.
func (s *Snapshot) ClaimOf(namespace string, group *PodGroup, pod string, ref ClaimRef) ClaimUse {
	if ref.Spec != nil {
		return ClaimUse{Name: ownClaim(pod, ref.Name), Spec: ref.Spec}
	}
	use := ClaimUse{Name: ref.Claim, Shared: true}
	if listed, ok := group.claim(ref.Name); ok && (ref.Claim == "" || ref.Claim == listed.Claim) {
		use.Name, use.Spec, use.OfGroup = cmp.Or(listed.Claim, groupClaim(group.Name, ref.Name)), listed.Spec, true
	}
	use.Claim, _ = s.Claim(namespace, use.Name)
	if use.Claim != nil && use.Claim.Spec != nil {
		use.Spec = use.Claim.Spec
	}
	switch {
	case use.Claim != nil && use.Claim.Terminating:
		use.Spec, use.Gate = nil, fmt.Sprintf("the claim %q is being deleted", use.Name)
	case use.Claim != nil && use.Claim.Allocation != nil:
		use.Spec = nil
	case use.Spec == nil:
		use.Gate = fmt.Sprintf("the claim %q is missing", cmp.Or(use.Name, ref.Name))
	}
	return use
}

func (g *PodGroup) claim(entry string) (ClaimRef, bool) {
	if g == nil {
		return ClaimRef{}, false
	}
	i := slices.IndexFunc(g.Claims, func(ref ClaimRef) bool { return ref.Name == entry })
	if i < 0 {
		return ClaimRef{}, false
	}
	return g.Claims[i], true
}
