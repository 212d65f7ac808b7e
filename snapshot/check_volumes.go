package snapshot

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/storage"
)

// A volumeChecker follows the volume claims of one plan.
type volumeChecker struct {
	enforced []string
	// chosen has the plan's volume bindings, and mountOf a mount of each that a pod bound so far
	// uses. Both are by claim.
	chosen  map[string]VolumeBinding
	mountOf map[string]*Mount
	taken   map[string]bool // the volumes that nominees hold, or those pods' claims have
}

func volumeClaimConflict(plan Plan, claim, why string) error {
	return &Error{Code: ErrConflict, Object: objectName("volume claim", plan.Group.Namespace, claim), Detail: why}
}

// giveVolumes files the volume bindings of a plan.
func (c *checker) giveVolumes(plan Plan) error {
	c.enforced = plan.Enforced
	for _, b := range plan.Volumes {
		if _, twice := c.chosen[b.Claim]; twice || (b.Volume == "") == (b.Node == "") {
			return volumeClaimConflict(plan, b.Claim, "must have one volume or one node")
		}
		c.chosen = with(c.chosen, b.Claim, b)
	}
	for node, nominees := range c.nominees {
		if _, ok := c.snap.Node(node); !ok {
			continue // they hold no room, and so no volumes
		}
		for _, pod := range nominees {
			for _, volume := range pod.constraints().NominatedVolumes {
				c.taken = with(c.taken, volume, true)
			}
		}
	}
	return nil
}

// spareVolumes refuses a volume binding that no pod needs, once all are bound.
func (c *checker) spareVolumes(plan Plan) error {
	for _, b := range plan.Volumes {
		if c.mountOf[b.Claim] == nil {
			return volumeClaimConflict(plan, b.Claim, "needs no volume, or no pod of the plan uses it")
		}
	}
	return nil
}

func (c *checker) mounts(pod *Pod, node *target) string {
	if pod.Constraints == nil || len(pod.Constraints.Mounts) == 0 {
		return ""
	}
	for i := range pod.Constraints.Mounts {
		m := &pod.Constraints.Mounts[i]
		if m.Request == nil || slices.Contains(c.enforced, VolumeProvisioning) {
			continue
		}
		if why := c.volumeClaim(pod, m, node.Node); why != "" {
			return fmt.Sprintf("the volume claim %q %s", m.ClaimName(pod.Name), why)
		}
	}
	if slices.Contains(c.enforced, VolumeAttachLimits) {
		return ""
	}
	return c.attachLimits(pod, node)
}

// volumeClaim also gives the claim its volume, since a failure ends the replay.
func (c *checker) volumeClaim(pod *Pod, m *Mount, node *Node) string {
	settled := c.snap.VolumeOf(pod.Namespace, pod.Name, m)
	open, known := settled.Volume == "" && settled.Node == "", c.mountOf[settled.Claim] != nil
	b, ok := c.chosen[settled.Claim]
	c.mountOf = with(c.mountOf, settled.Claim, m)
	switch {
	case m.Request.Gate != "":
		return "waits: " + m.Request.Gate
	case !ok:
		return "has no volume"
	case !open && b != settled:
		return "has another volume, or is being provisioned for another node"
	case b.Node != "" && b.Node != node.Name:
		return fmt.Sprintf("is provisioned for the node %q", b.Node)
	case b.Node != "" && !c.provisions(m.Request, node):
		return "cannot be provisioned there"
	case b.Node != "":
		return ""
	}
	volume, ok := c.snap.Volume(b.Volume)
	switch {
	case !ok:
		return fmt.Sprintf("is given the volume %q, which is gone", b.Volume)
	case !volume.Nodes.Matches(node):
		return fmt.Sprintf("is given the volume %q, which is out of reach", b.Volume)
	case !open || known:
		return ""
	case volume.ReservedFor.Name != "" || c.taken[b.Volume]:
		return fmt.Sprintf("is given the volume %q, which is taken", b.Volume)
	case !volume.Serves(m.Request):
		return fmt.Sprintf("is given the volume %q, which does not serve it", b.Volume)
	}
	c.taken = with(c.taken, b.Volume, true)
	return ""
}

func (c *checker) provisions(r *VolumeRequest, node *Node) bool {
	if !r.Provisionable || !r.Topology.Matches(node) {
		return false
	}
	if !r.NeedsCapacity {
		return true
	}
	offered := &c.snap.volumes().Offered
	for shelf := range offered.For(r.Class, node.Name, node.Labels) {
		for capacity := range offered.On(shelf) {
			if capacity.Size >= r.Size && capacity.Nodes.Matches(node.Labels) {
				return true
			}
		}
	}
	return false
}

// attachLimits tests a driver's limit only if the pod adds a volume of it. A nominee's volume
// counts against the limit, but is not yet there for the pod to share.
func (c *checker) attachLimits(pod *Pod, node *target) string {
	limits, _ := c.snap.volumes().Limits.Get(storage.Key{node.Name})
	for _, m := range pod.Constraints.Mounts {
		if _, installed := limits[m.Driver]; m.NeedsDriver && !installed {
			return fmt.Sprintf("the node lacks the volume driver %q", m.Driver)
		}
	}
	if len(limits) == 0 {
		return ""
	}
	present := map[VolumeID]bool{} // all that count, and whether each is there
	note := func(user *Pod) {
		for id := range user.Attaches() {
			present[id] = present[id] || user.Node != ""
		}
	}
	for a := range c.snap.volumes().AttachedTo.Under(node.Name) {
		present[a.VolumeID] = true
	}
	for _, bound := range c.snap.read().BoundPods(node.slot) {
		note(bound.Pod)
	}
	for _, other := range node.extraPods {
		note(other)
	}
	note(pod)
	counts := map[string]int{}
	for id := range present {
		counts[id.Driver]++
	}
	for id := range pod.Attaches() {
		if limit, limited := limits[id.Driver]; limited && !present[id] && counts[id.Driver] > limit {
			return fmt.Sprintf("the driver %q attaches at most %d volumes there", id.Driver, limit)
		}
	}
	return ""
}

// bindVolumes records the volume bindings of a plan that c has accepted.
func (s *Snapshot) bindVolumes(plan Plan, c *checker) {
	for _, b := range plan.Volumes {
		if b.Node != "" {
			s.SetSelectedNode(plan.Group.Namespace, b.Claim, b.Node)
		} else if volume, _ := s.Volume(b.Volume); volume.ReservedFor.Name == "" {
			reserved := *volume
			reserved.ReservedFor = VolumeClaimID{plan.Group.Namespace, b.Claim, c.mountOf[b.Claim].ClaimUID}
			s.setVolume(&reserved)
		}
	}
}

// nominateVolumes gives the volumes of a plan to its first pod by name. They are held from all nodes,
// whichever pod has them.
func (c *checker) nominateVolumes(plan Plan) {
	var volumes []string
	for _, b := range plan.Volumes {
		if b.Volume != "" {
			volumes = append(volumes, b.Volume)
		}
	}
	if len(volumes) > 0 {
		pod := slices.MinFunc(c.placed, func(a, b placement) int { return strings.Compare(a.pod.Name, b.pod.Name) }).pod
		holding := *pod.constraints()
		holding.NominatedVolumes, pod.Constraints = volumes, &holding
	}
}
