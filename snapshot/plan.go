package snapshot

import (
	"slices"
	"time"
)

// A Plan says where the pending pods of a group go. It holds names and UIDs, so
// it can be checked against any later state of the cluster.
type Plan struct {
	// Group has the pods that the bindings name. For a group in a queue it may be a copy, whose
	// pods have the flavors that were chosen.
	Group *PodGroup
	// Bindings are in an order in which each pod passes every rule, given the
	// pods before it.
	Bindings []Binding
	// Claims has the devices of each claim that the bound pods use and that had none.
	Claims []ClaimBinding
	// Volumes has each volume claim that they mount with a Request, in order of name.
	Volumes []VolumeBinding
	// Enforced lists those of VolumeProvisioning and VolumeAttachLimits that were left to the
	// caller, and that the plan is not checked against.
	Enforced []string

	// Victims are the running pods to evict. WaitFor is all that must be gone
	// before binding: the victims, and pods already terminating whose room the plan
	// takes. The bindings and claims hold once they are.
	Victims, WaitFor []Eviction

	// Started and Ends, where they are not zero, are given to the pods that are bound.
	Started, Ends time.Time
}

// A Binding puts one pod, in the namespace of the plan's group, on a node. A
// UID that is set must be that of the object.
type Binding struct {
	Pod, PodUID   string
	Node, NodeUID string
}

// Verify reports whether a plan holds for s, and changes nothing. It makes sure
// that the victims may be evicted, takes away all that the plan waits for, replays
// the bindings in order against every rule, and then tests the quorum and topology
// of each group that gains a pod, and the devices of each claim. One of the rules is that no queue
// is overdrawn, so of two plans that together would do that, the second conflicts. The error is an
// [ErrConflict] that names the first rule broken, or an [ErrInvalid] if the plan's
// group or one of its claims is malformed.
//
// Verify has its own plain test of each rule. With the searches it shares what the snapshot
// keeps (free room, domains, devices, and the indexes that find and count pods) and the
// model's matching of selectors, tolerations, host ports and devices. A fault in one of those
// could mislead both. It does not look at Constraints.Unsupported, which is the caller's to
// enforce.
func (s *Snapshot) Verify(plan Plan) error {
	_, err := s.replay(plan)
	return err
}

// Apply adds the pods of a plan to s as bound members, if Verify accepts the
// plan. Otherwise it returns Verify's error and changes nothing.
//
// It reserves each claim for the pods that use it. One made from a Spec is stored
// as "<pod>/<entry>" or "group/<group>/<entry>". A group's claims are Kept: remove
// them when the group is gone. It reserves each volume that the plan names for its
// claim, and selects the node of each that is to be provisioned.
//
// While a pod that the plan waits for is still there, Apply binds nothing. It
// marks the victims as terminating, charges their budgets, and adds the plan's
// pods as nominated, which holds their room, devices and volumes against equal
// and lower priorities. Apply the plan again once the wait is over, or decide afresh.
func (s *Snapshot) Apply(plan Plan) error {
	c, err := s.replay(plan)
	if err != nil {
		return err
	}
	if len(c.placed) == 0 {
		return nil
	}
	if slices.ContainsFunc(plan.WaitFor, s.stillBound) {
		c.nominate()
		c.nominateVolumes(plan)
		s.reserve(plan, c.placed)
		return nil
	}
	for _, p := range c.placed {
		pod := p.pod
		if !plan.Started.IsZero() {
			pod.Started = plan.Started
		}
		if !plan.Ends.IsZero() {
			pod.Ends = plan.Ends
		}
		s.write().SetPodOn(pod, p.on.slot)
	}
	for _, used := range c.order {
		claim := used.Claim
		s.setClaim(&claim)
	}
	s.bindVolumes(plan, c)
	return nil
}
