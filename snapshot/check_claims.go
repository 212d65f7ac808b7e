package snapshot

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/inventory"
)

// A usedClaim is a claim that the pods bound so far use, as Apply will store it.
type usedClaim struct {
	Claim
	// fresh is set if the plan allocates it. It then has a Spec.
	fresh bool
	nodes []*Node         // of its users in the plan
	first *Pod            // the first of them
	pods  map[string]bool // the same as Pods
}

// A claimChecker follows the claims of one plan.
type claimChecker struct {
	snap *Snapshot
	// left has the pools from which the nominees or the plan have taken devices.
	left map[inventory.ID]*poolState

	leaves map[string]*PodGroup   // by name
	given  map[string]*Allocation // the plan's allocations, by the name of the claim
	used   map[string]*usedClaim  // by name
	order  []*usedClaim           // the same, in order of first use
}

// giveClaims files the claim bindings of a plan by the claim that each stands for.
func (c *checker) giveClaims(plan Plan) error {
	for node, nominees := range c.nominees {
		if _, ok := c.snap.Node(node); !ok {
			continue // they hold no room, and so no devices
		}
		for _, pod := range nominees {
			c.hold(pod.NominatedDevices...)
		}
	}
	c.given, c.used = make(map[string]*Allocation, len(plan.Claims)), make(map[string]*usedClaim, len(plan.Claims))
	for i := range plan.Claims {
		b := &plan.Claims[i]
		name := c.claimName(plan.Group.Namespace, b)
		if name == "" || c.given[name] != nil {
			return &Error{Code: ErrConflict, Object: objectName("claim", plan.Group.Namespace, b.Name), Detail: "is unknown or is allocated twice"}
		}
		c.given[name] = &b.Allocation
	}
	return nil
}

// pool returns what is left of a pool.
func (c *claimChecker) pool(id inventory.ID) *poolState {
	if pool := c.left[id]; pool != nil {
		return pool
	}
	return c.snap.pools().State(id)
}

func (c *claimChecker) hold(devices ...AllocatedDevice) {
	for _, h := range holds(devices) {
		if c.left == nil {
			c.left = map[inventory.ID]*poolState{}
		}
		c.left[h.Pool] = c.pool(h.Pool).With(h)
	}
}

// claimName returns the name of the claim that a binding stands for, or "".
func (c *checker) claimName(namespace string, b *ClaimBinding) string {
	if b.Group != "" {
		if group := c.leaves[b.Group]; group != nil {
			return c.snap.ClaimOf(namespace, group, "", ClaimRef{Name: b.Name}).Name
		}
		return ""
	}
	pod := c.pending[b.Pod]
	if pod == nil {
		return ""
	}
	for _, ref := range pod.Claims {
		if ref.Name == b.Name {
			return c.snap.ClaimOf(namespace, c.leaves[pod.Group], pod.Name, ref).Name
		}
	}
	if b.Name == ExtendedResources {
		return ownClaim(pod.Name, b.Name)
	}
	return ""
}

// servingClass returns the class that meets a request for a resource on a node in
// place of its room, or nil.
func (s *Snapshot) servingClass(resource string, node *Node) *DeviceClass {
	if node.Allocatable[resource] > 0 {
		return nil
	}
	class, _ := s.DeviceClassFor(resource)
	return class
}

// claimRefs returns the claims of a pod on a node, extended resources included.
func (s *Snapshot) claimRefs(pod *Pod, node *Node) []ClaimRef {
	if s.classCount == 0 {
		return pod.Claims
	}
	var requests []DeviceRequest
	for _, name := range slices.Sorted(maps.Keys(pod.Requests)) {
		if class := s.servingClass(name, node); class != nil && pod.Requests[name] > 0 {
			requests = append(requests, pod.deviceRequests(name, class)...)
		}
	}
	if len(requests) == 0 {
		return pod.Claims
	}
	return append(slices.Clip(pod.Claims), ClaimRef{Name: ExtendedResources, Spec: &ClaimSpec{Requests: requests}})
}

// deviceRequests returns a request for each portion of a resource.
func (p *Pod) deviceRequests(resource string, class *DeviceClass) (requests []DeviceRequest) {
	portions, divided := p.Portions[resource]
	if !divided {
		portions = []int64{p.Requests[resource]}
	}
	for i, portion := range portions {
		r := DeviceRequest{Name: resource, Class: class.Name, Count: int(min(portion, MaxClaimDevices+1))}
		if i > 0 {
			r.Name = fmt.Sprintf("%s#%d", resource, i+1)
		}
		requests = append(requests, r)
	}
	return requests
}

// claims also reserves them for the pod, since a failure ends the replay.
func (c *claimChecker) claims(pod *Pod, node *Node) string {
	for _, ref := range c.snap.claimRefs(pod, node) {
		use := c.snap.ClaimOf(pod.Namespace, c.leaves[pod.Group], pod.Name, ref)
		if use.Gate != "" {
			return use.Gate
		}
		if c.used[use.Name] == nil {
			if use.Spec != nil && c.given[use.Name] == nil {
				return fmt.Sprintf("the claim %q has no devices", use.Name)
			}
			c.begin(use, pod)
		}
		claim := c.used[use.Name]
		claim.nodes, claim.Kept = append(claim.nodes, node), claim.Kept || use.OfGroup
		if !claim.pods[pod.Name] {
			claim.pods[pod.Name], claim.Pods = true, append(claim.Pods, pod.Name)
		}
		switch {
		case !claim.Allocation.Nodes.Matches(node):
			return fmt.Sprintf("the claim %q cannot be used there", use.Name)
		case len(claim.Pods) > MaxClaimPods && !use.OfGroup:
			return fmt.Sprintf("the claim %q would have more than %d pods", use.Name, MaxClaimPods)
		}
	}
	return ""
}

// begin notes the first use of a claim.
func (c *claimChecker) begin(use ClaimUse, pod *Pod) {
	claim := &usedClaim{Claim: Claim{Namespace: pod.Namespace, Name: use.Name}, fresh: use.Spec != nil, first: pod, pods: map[string]bool{}}
	if use.Claim != nil {
		claim.Claim = *use.Claim
		claim.Pods = slices.Clip(claim.Pods)
	}
	for _, name := range claim.Pods {
		claim.pods[name] = true
	}
	if claim.fresh {
		allocation := *c.given[use.Name]
		claim.Spec, claim.Allocation = use.Spec, &allocation
		delete(c.given, use.Name)
	}
	c.used[use.Name], c.order = claim, append(c.order, claim)
}

// allocations checks the devices that the plan gives out, once all pods are bound.
func (c *claimChecker) allocations(namespace string) error {
	refuse := func(name, why string) error {
		return &Error{Code: ErrConflict, Object: objectName("claim", namespace, name), Detail: why}
	}
	if len(c.given) > 0 {
		return refuse(slices.Min(slices.Collect(maps.Keys(c.given))), "has devices already, or no pod of the plan uses it")
	}
	for _, claim := range c.order {
		if !claim.fresh {
			continue
		}
		if err := first(claim.Spec.flaw().under("Spec."), claim.flaw()).in("claim", namespace, claim.Name); err != nil {
			return err
		}
		if why := c.allocation(claim); why != "" {
			return refuse(claim.Name, why)
		}
	}
	return nil
}

// nominate gives the devices of each claim that the plan allocates to its first pod.
func (c *claimChecker) nominate() {
	for _, claim := range c.order {
		if claim.fresh {
			claim.first.NominatedDevices = append(claim.first.NominatedDevices, claim.Allocation.Devices...)
		}
	}
}
