package problem

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/storage"
	"github.com/muster/muster/snapshot"
)

// mounts are those of a pending pod, as they apply to a snapshot.
type mounts struct {
	late     []lateClaim
	attaches []attachNeed // one for each driver that some node limits
	drivers  []string     // that its node must have
}

// A lateClaim is a volume claim that has no volume yet.
type lateClaim struct {
	// The binding is what is settled of it, and reach the nodes of its Volume.
	snapshot.VolumeBinding
	reach snapshot.NodeTerms
	// request is its index in the group's distinct requests.
	request int
	// shared is set if it is open and other pending pods have it too.
	shared bool
}

// open reports whether the plan is to choose where the claim gets its volume.
func (c *lateClaim) open() bool { return c.Volume == "" && c.Node == "" }

// An attachNeed is the volumes of one driver that a pod uses.
type attachNeed struct {
	driver string
	// own is how many of them nothing else uses. Their names must not split a shape. named are
	// the handles of the others.
	own   int
	named []string
}

// groupVolumes is what the mounts of a group's pending pods have in common.
type groupVolumes struct {
	mountsOf map[string]*mounts // by pod
	requests []*snapshot.VolumeRequest
	// waived are the rules of volumes that bear on the pods, and that the caller enforces.
	waived []string
	// leaned are the volumes that a pod could share on a node which is above its limit. It fits
	// there only for as long as another pod keeps the volume attached.
	leaned map[snapshot.VolumeID]bool
}

// A mountResolver fills in the groupVolumes of a group.
type mountResolver struct {
	*Group
	setting
	numbers fingerprint.Numbering[snapshot.VolumeRequest]
	// users counts the pending pods that have each volume, and claimants each claim that is late.
	users     map[snapshot.VolumeID]int
	claimants map[string]int
	nominated map[snapshot.VolumeID]bool
}

// resolveMounts gives the pending members their mounts, and a gate for each claim that they must
// wait for. It takes a few lookups for each mount.
func (g *Group) resolveMounts(pending []member, in setting) {
	if !g.hasMounts || in.snap == nil {
		return
	}
	g.volumes = &groupVolumes{mountsOf: make(map[string]*mounts, len(pending)), leaned: map[snapshot.VolumeID]bool{}}
	r := mountResolver{Group: g, setting: in, users: map[snapshot.VolumeID]int{}, claimants: map[string]int{}, nominated: map[snapshot.VolumeID]bool{}}
	for _, n := range in.nominees {
		for id := range n.Pod.Attaches() {
			r.nominated[id] = true
		}
	}
	attached := make([][]snapshot.VolumeID, len(pending))
	for i := range pending {
		m := &pending[i]
		if len(m.pod.Constraints.Mounts) > 0 {
			m.mounts = &mounts{late: r.lateClaims(m), drivers: r.drivers(m.pod)}
			attached[i], g.volumes.mountsOf[m.pod.Name] = r.limitedVolumes(m.pod), m.mounts
		}
	}
	for i, m := range pending {
		if m.mounts == nil {
			continue
		}
		m.mounts.attaches = r.attachNeeds(attached[i])
		for k := range m.mounts.late {
			c := &m.mounts.late[k]
			c.shared = c.open() && r.claimants[c.Claim] > 1
		}
	}
}

// waives reports whether the caller enforces a rule that bears on a pod, and notes it if so.
func (r *mountResolver) waives(rule string, pod *snapshot.Pod) bool {
	if !slices.Contains(r.enforced, rule) {
		return false
	}
	if !slices.Contains(r.volumes.waived, rule) {
		r.volumes.waived = append(r.volumes.waived, rule)
	}
	if !slices.ContainsFunc(r.Unsupported, func(u Unsupported) bool { return u.Constraint == rule }) {
		r.Unsupported = append(r.Unsupported, Unsupported{rule, pod.Name})
	}
	return true
}

func (r *mountResolver) lateClaims(m *member) (late []lateClaim) {
	for i := range m.pod.Constraints.Mounts {
		mount := &m.pod.Constraints.Mounts[i]
		if mount.Request == nil || r.waives(snapshot.VolumeProvisioning, m.pod) {
			continue
		}
		c := lateClaim{VolumeBinding: r.snap.VolumeOf(m.pod.Namespace, m.pod.Name, mount), request: r.numbers.Of(mount.Request)}
		if c.request == len(r.volumes.requests) {
			r.volumes.requests = append(r.volumes.requests, mount.Request)
		}
		if slices.ContainsFunc(late, func(other lateClaim) bool { return other.Claim == c.Claim }) {
			continue // one claim under two names
		}
		if gate := mount.Request.Gate; gate != "" {
			m.gate(fmt.Sprintf("its volume claim %q, as %s", c.Claim, gate))
		}
		if volume, ok := r.snap.Volume(c.Volume); ok {
			c.reach = volume.Nodes
		}
		late = append(late, c)
		r.claimants[c.Claim]++
	}
	return late
}

func (r *mountResolver) drivers(pod *snapshot.Pod) (drivers []string) {
	for _, mount := range pod.Constraints.Mounts {
		if mount.NeedsDriver && !r.waives(snapshot.VolumeAttachLimits, pod) {
			drivers = append(drivers, mount.Driver)
		}
	}
	return drivers
}

// limitedVolumes returns the distinct volumes of a pod whose driver some node limits.
func (r *mountResolver) limitedVolumes(pod *snapshot.Pod) (ids []snapshot.VolumeID) {
	for id := range pod.Attaches() {
		if storage.Of(r.snap).Limited.Has(id.Driver) && !slices.Contains(ids, id) && !r.waives(snapshot.VolumeAttachLimits, pod) {
			ids = append(ids, id)
			r.users[id]++
		}
	}
	return ids
}

func (r *mountResolver) attachNeeds(ids []snapshot.VolumeID) (needs []attachNeed) {
	for _, id := range ids {
		i := slices.IndexFunc(needs, func(n attachNeed) bool { return n.driver == id.Driver })
		if i < 0 {
			i, needs = len(needs), append(needs, attachNeed{driver: id.Driver})
		}
		running := ledger.Read(r.snap).AnyTagged(ledger.VolumeTag(id.Driver, id.Handle), nil)
		if running {
			r.noteLeaning(id)
		}
		if running || r.users[id] > 1 || r.nominated[id] || storage.Of(r.snap).AttachedBy.Has(id.Driver, id.Handle) {
			needs[i].named = append(needs[i].named, id.Handle)
		} else {
			needs[i].own++
		}
	}
	return needs
}

// noteLeaning reads the pods of each node that has a volume, once for each volume.
func (r *mountResolver) noteLeaning(id snapshot.VolumeID) {
	if _, known := r.volumes.leaned[id]; known {
		return
	}
	s := ledger.Read(r.snap)
	r.volumes.leaned[id] = slices.ContainsFunc(s.Tagged(ledger.VolumeTag(id.Driver, id.Handle)), func(user resident) bool {
		return s.Present(user.Slot) && measureAttached(r.snap, r.setting.nominees, user.Slot, id.Driver, nil).free < 0
	})
}

// leans reports whether evicting a pod can take a node from the group. v may be nil.
func (v *groupVolumes) leans() bool {
	if v == nil {
		return false
	}
	for _, leaned := range v.leaned {
		if leaned {
			return true
		}
	}
	return false
}

// leansOn reports whether a running pod has a volume that is leaned on. v may be nil.
func (v *groupVolumes) leansOn(pod *snapshot.Pod) bool {
	if v == nil {
		return false
	}
	for id := range pod.Attaches() {
		if v.leaned[id] {
			return true
		}
	}
	return false
}

// appendKey appends what tells the mounts of a pod, which may be nil, from those of another.
func (m *mounts) appendKey(key []byte) []byte {
	if m == nil || len(m.late)+len(m.attaches)+len(m.drivers) == 0 {
		return key
	}
	key = binary.AppendUvarint(append(key, '&'), uint64(len(m.late)))
	for i := range m.late {
		c := &m.late[i]
		key = fingerprint.AppendBool(fingerprint.AppendString(binary.AppendUvarint(key, uint64(c.request)), c.Node), c.open())
		key = fingerprint.AppendBool(fingerprint.Append(key, &c.reach), c.shared)
		if c.shared {
			key = fingerprint.AppendString(key, c.Claim)
		}
	}
	return fingerprint.Append(fingerprint.Append(key, &m.attaches), &m.drivers)
}
