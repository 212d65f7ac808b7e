package group

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// standInSuffix ends the name of a stand-in. No pod's name has a space.
const standInSuffix = " (expected)"

// AddStandIn offers d a member in place of a pod that will be made only once others of its gang are
// bound. It must not wait for anything that comes with the pod, or it would wait for itself.
func (b *Builder) AddStandIn(f *object.Findings, d *Declaration, pod *corev1.Pod) *Member {
	pod.Spec.SchedulingGates = nil
	m := b.convert(f, d, pod, convert.PodOptions{Expected: true, GroupClaims: d.Claims})
	m.Name, m.isStandIn = m.Name+standInSuffix, true
	bindsAtOnce := func(mount snapshot.Mount) bool { return mount.Request != nil && mount.Request.Gate != "" }
	if m.Constraints != nil && slices.ContainsFunc(m.Constraints.Mounts, bindsAtOnce) {
		own := *m.Constraints
		own.Mounts = slices.DeleteFunc(slices.Clone(own.Mounts), bindsAtOnce)
		m.Constraints = &own
	}
	d.standIns = append(d.standIns, m)
	return m
}

// admitStandIns makes members of those that d needs for its quorum, and of no more, since one
// that it could do without might be placed instead of the pod that it follows.
func (as *Assembler) admitStandIns(d *Declaration) {
	if len(d.standIns) == 0 {
		return
	}
	needed := d.MinCount - d.countLive()
	for _, m := range d.standIns[:min(max(needed, 0), len(d.standIns))] {
		d.Add(m)
		as.StandIns = append(as.StandIns, object.PodRef(m.Namespace, m.Name))
	}
}

func (d *Declaration) countLive() (n int) {
	for _, m := range d.members {
		if !m.Terminating {
			n++
		}
	}
	return n
}
