package differential

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/snapshot"
)

// A difference is a case on which the two disagree.
type difference struct {
	*trial
	// node is the one in question, or empty for a gang.
	node   string
	result muster.Result
	err    error
	// refusal is why upstream does not accept muster's plan. If it is nil, upstream
	// places pods that muster does not.
	refusal error
}

// known are the kinds of difference that docs/peers.md lists.
var known = []struct {
	name     string
	explains func(difference) bool
}{
	{"a nominee's anti-affinity", difference.nomineeRepels},
	{"a nominee's exclusive volume", difference.nomineeMounts},
	{"an empty spread selector", difference.nomineeCounted},
	{"an ephemeral volume", difference.ephemeralOverlooked},
	{"a volume that is attached and unused", difference.countedTwice},
	{"a nominee's volume on a full node", difference.nomineeAttaches},
	{"a reserved volume out of reach", difference.reservedElsewhere},
	{"a claim with 256 pods", difference.crowded},
	{"extended resources beside a shared claim", difference.extendedMisfiled},
	{"admin access", difference.adminAccess},
	{"a capacity in the driver's domain", difference.qualifiedCapacity},
	{"an overdrawn counter", difference.overdrawn},
	{"All with a full share", difference.fullShare},
	{"All that breaks a constraint", difference.brokenByAll},
	{"a selector that fails", difference.selectorFails},
	{"a member's faulty claim", difference.faultyClaim},
}

// excuse fails the test unless the difference is of a known kind.
func (seen tally) excuse(t *testing.T, d difference) {
	t.Helper()
	for _, kind := range known {
		if kind.explains(d) {
			seen["known difference: "+kind.name]++
			seen[excused]++
			return
		}
	}
	if d.refusal != nil {
		t.Errorf("node %q: upstream refuses muster's plan: %v", d.node, d.refusal)
	} else {
		t.Errorf("node %q: upstream places more than muster: %s, error %v", d.node, d.result.Explanation, d.err)
	}
}

func (d difference) placed() bool { return len(d.result.Plan.Bindings) > 0 }

// short reports whether upstream places more, and muster had no error.
func (d difference) short() bool { return d.refusal == nil && d.err == nil }

// blames reports whether a rule kept the pod off the node. A gang's explanation is
// of one pod in one domain, and so rules nothing out.
func (d difference) blames(rule gang.Rule, subject string) bool {
	return d.node == "" || slices.ContainsFunc(d.result.Explanation.Obstacles, func(o gang.Obstacle) bool {
		return o.Rule == rule && strings.Contains(o.Subject, subject)
	})
}

func (d difference) refusedFor(text string) bool {
	return d.refusal != nil && strings.Contains(d.refusal.Error(), text)
}

func (d difference) failedFor(text string) bool {
	return d.err != nil && strings.Contains(d.err.Error(), text)
}

// nomineeRepels: upstream skips its affinity filter before it looks at nominees, if
// the pod has no terms and no bound pod repels it.
func (d difference) nomineeRepels() bool {
	termless := func(pod *corev1.Pod) bool {
		a := pod.Spec.Affinity
		return a != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)+len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) == 0
	}
	repels := func(pod *corev1.Pod) bool {
		return len(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	}
	return d.short() && d.blames(gang.RuleAntiAffinity, "") && slices.ContainsFunc(d.gang.Pods, termless) && slices.ContainsFunc(d.nominees(), repels)
}

// nomineeMounts: upstream skips its filter of ReadWriteOncePod claims before it looks at
// nominees, if no bound pod has the claim.
func (d difference) nomineeMounts() bool {
	sameClaim := func(a, b corev1.Volume) bool {
		return a.PersistentVolumeClaim != nil && b.PersistentVolumeClaim != nil && a.PersistentVolumeClaim.ClaimName == b.PersistentVolumeClaim.ClaimName
	}
	return d.short() && d.blames(gang.RuleVolume, "") && anyPair(d.gang.Pods, d.nominees(), func(pod, nominee *corev1.Pod) bool {
		return anyPair(pod.Spec.Volumes, nominee.Spec.Volumes, sameClaim)
	})
}

// nomineeCounted: upstream's selector {} counts no bound pod, but every nominee.
func (d difference) nomineeCounted() bool {
	empty := func(s corev1.TopologySpreadConstraint) bool {
		return s.LabelSelector != nil && len(s.LabelSelector.MatchLabels)+len(s.LabelSelector.MatchExpressions) == 0
	}
	return d.refusedFor("topology spread") && len(d.nominees()) > 0 &&
		slices.ContainsFunc(d.gang.Pods, func(pod *corev1.Pod) bool { return slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, empty) })
}

// nominees returns those that hold room against the pending pods on the node in question.
func (d difference) nominees() (pods []*corev1.Pod) {
	for _, pod := range d.cluster.Pods {
		node := pod.Status.NominatedNodeName
		if node != "" && (d.node == "" || d.node == node) && *pod.Spec.Priority >= *d.gang.Pods[0].Spec.Priority {
			pods = append(pods, pod)
		}
	}
	return pods
}

// ephemeralOverlooked: upstream reads zone labels, and counts the users of a
// ReadWriteOncePod claim, only for volumes that name their claim.
func (d difference) ephemeralOverlooked() bool {
	overlooked := func(pod *corev1.Pod, disk *corev1.PersistentVolume) bool {
		if disk.Name == pod.Name+scratch {
			return disk.Labels != nil
		}
		return strings.HasSuffix(disk.Name, scratch) && disk.Spec.AccessModes[0] == corev1.ReadWriteOncePod &&
			slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
				return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == disk.Name
			})
	}
	return d.short() && d.blames(gang.RuleVolume, "") && anyPair(d.gang.Pods, object.Only[*corev1.PersistentVolume](d.cluster.Others), overlooked)
}

func anyPair[A, B any](as []A, bs []B, holds func(A, B) bool) bool {
	return slices.ContainsFunc(as, func(a A) bool { return slices.ContainsFunc(bs, func(b B) bool { return holds(a, b) }) })
}

// uses reports whether a pending pod uses a claim of some kind.
func (d difference) uses(kind func(*resourcev1.ResourceClaim) bool) bool {
	return anyPair(d.gang.Pods, object.Only[*resourcev1.ResourceClaim](d.cluster.Others), func(pod *corev1.Pod, claim *resourcev1.ResourceClaim) bool {
		return lists(pod, claim) && kind(claim)
	})
}

// crowded: upstream's filter accepts a pod that the API server will not add to its claim.
func (d difference) crowded() bool {
	return d.short() && d.blames(gang.RuleLimit, "") && d.uses(func(claim *resourcev1.ResourceClaim) bool {
		return len(claim.Status.ReservedFor) == resourcev1.ResourceClaimReservedForMaxSize
	})
}

// extendedMisfiled: once one pod of a gang has been given a shared claim, upstream files
// the next one's devices for extended resources under that claim, which drops them.
func (d difference) extendedMisfiled() bool {
	asks := func(c corev1.Container) bool {
		_, named := c.Resources.Limits[extended]
		_, implicit := c.Resources.Limits[corev1.ResourceName(resourcev1.ResourceDeviceClassPrefix+object.GPUs)]
		return named || implicit
	}
	return d.short() && anyPair(d.gang.Pods, d.gang.Pods, func(first, next *corev1.Pod) bool {
		return first != next && slices.ContainsFunc(slices.Concat(next.Spec.InitContainers, next.Spec.Containers), asks) &&
			d.uses(func(claim *resourcev1.ResourceClaim) bool {
				return claim.Status.Allocation == nil && lists(first, claim) && lists(next, claim)
			})
	})
}

func (d difference) lacksDevices() bool {
	return d.refusedFor("cannot allocate all claims") || d.refusedFor("invalid resource pools")
}

// adminAccess: upstream charges an admin's device to counters and capacity, and
// keeps the pod's other claims off it.
func (d difference) adminAccess() bool {
	planned := d.planned()
	return d.lacksDevices() && slices.ContainsFunc(planned, func(admin snapshot.AllocatedDevice) bool {
		if !admin.AdminAccess {
			return false
		}
		device := d.devices()[admin.DeviceID]
		if device.ConsumesCounters != nil || device.AllowMultipleAllocations != nil {
			return true
		}
		return slices.ContainsFunc(planned, func(other snapshot.AllocatedDevice) bool {
			return other.DeviceID == admin.DeviceID && !other.AdminAccess
		})
	})
}

// qualifiedCapacity: upstream compares the names of capacities as they are spelled, so it cannot
// meet a request that adds the driver's domain to one.
func (d difference) qualifiedCapacity() bool {
	return d.refusal != nil && anyPair(d.result.Plan.Claims, object.Only[*resourcev1.ResourceClaim](d.cluster.Others),
		func(planned snapshot.ClaimBinding, claim *resourcev1.ResourceClaim) bool {
			return planned.Name == claim.Name && slices.ContainsFunc(planned.Allocation.Devices, func(device snapshot.AllocatedDevice) bool {
				_, qualified := capacityAsked(claim, device.Request)[resourcev1.QualifiedName(device.Driver+"/memory")]
				return qualified
			})
		})
}

// capacityAsked takes "<request>" or "<request>/<subrequest>".
func capacityAsked(claim *resourcev1.ResourceClaim, name string) object.Amounts {
	for _, request := range claim.Spec.Devices.Requests {
		if request.Name == name && request.Exactly.Capacity != nil {
			return request.Exactly.Capacity.Requests
		}
		for _, sub := range request.FirstAvailable {
			if request.Name+"/"+sub.Name == name && sub.Capacity != nil {
				return sub.Capacity.Requests
			}
		}
	}
	return nil
}

// overdrawn: upstream gives out no device with counters from a pool in which any
// counter is overdrawn.
func (d difference) overdrawn() bool {
	return d.lacksDevices() && slices.ContainsFunc(d.planned(), func(planned snapshot.AllocatedDevice) bool {
		return d.devices()[planned.DeviceID].ConsumesCounters != nil && d.isOverdrawn(planned.Driver, planned.Pool)
	})
}

func (c *trial) isOverdrawn(driver, pool string) bool {
	drawn := map[[2]string]int64{}
	for id, device := range c.devices() {
		if id.Driver != driver || id.Pool != pool || !c.isHeld(id) {
			continue
		}
		for _, draw := range device.ConsumesCounters {
			for name, counter := range draw.Counters {
				drawn[[2]string{draw.CounterSet, name}] += counter.Value.Value()
			}
		}
	}
	for _, slice := range object.Only[*resourcev1.ResourceSlice](c.cluster.Others) {
		for _, set := range slice.Spec.SharedCounters {
			for name, counter := range set.Counters {
				if slice.Spec.Driver == driver && slice.Spec.Pool.Name == pool && counter.Value.CmpInt64(drawn[[2]string{set.Name, name}]) < 0 {
					return true
				}
			}
		}
	}
	return false
}

// fullShare: upstream leaves a shared device that lacks room out of "all".
func (d difference) fullShare() bool {
	all := func(r resourcev1.DeviceRequest) bool {
		return r.Exactly != nil && r.Exactly.AllocationMode == resourcev1.DeviceAllocationModeAll ||
			slices.ContainsFunc(r.FirstAvailable, func(sub resourcev1.DeviceSubRequest) bool {
				return sub.AllocationMode == resourcev1.DeviceAllocationModeAll
			})
	}
	return d.short() && d.blames(gang.RuleDevice, "short of") && d.hasShareable() &&
		d.uses(func(claim *resourcev1.ResourceClaim) bool {
			return slices.ContainsFunc(claim.Spec.Devices.Requests, all)
		})
}

// brokenByAll: upstream has an error once its search meets a device of "all" that
// breaks a constraint. muster has one if those of a first choice do so by themselves.
func (d difference) brokenByAll() bool {
	return d.refusedFor("because a claim constraint would not be satisfied") || d.failedFor("asks for all devices, and they break the constraint")
}

// selectorFails: which devices a selector is asked about depends on the order of the search.
func (d difference) selectorFails() bool {
	return d.refusedFor("no such key: slot") || d.failedFor("no such key: slot")
}

// faultyClaim: upstream can start a gang without bringing an extra member to the allocator.
func (d difference) faultyClaim() bool {
	return d.node == "" && int(d.gang.Group.Spec.SchedulingPolicy.Gang.MinCount) < len(d.gang.Pods) &&
		(d.failedFor("ask for more than 32 devices") || d.failedFor("is unusable"))
}

func (d difference) planned() (devices []snapshot.AllocatedDevice) {
	for _, claim := range d.result.Plan.Claims {
		devices = append(devices, claim.Allocation.Devices...)
	}
	return devices
}

func (c *trial) devices() map[snapshot.DeviceID]resourcev1.Device {
	devices := map[snapshot.DeviceID]resourcev1.Device{}
	for _, slice := range object.Only[*resourcev1.ResourceSlice](c.cluster.Others) {
		for _, device := range slice.Spec.Devices {
			devices[snapshot.DeviceID{Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name, Device: device.Name}] = device
		}
	}
	return devices
}

func (c *trial) hasShareable() bool {
	for _, device := range c.devices() {
		if device.AllowMultipleAllocations != nil {
			return true
		}
	}
	return false
}

func (c *trial) isHeld(id snapshot.DeviceID) bool {
	return slices.ContainsFunc(object.Only[*resourcev1.ResourceClaim](c.cluster.Others), func(claim *resourcev1.ResourceClaim) bool {
		if claim.Status.Allocation == nil {
			return false
		}
		held := claim.Status.Allocation.Devices.Results[0]
		return held.AdminAccess == nil && id == snapshot.DeviceID{Driver: held.Driver, Pool: held.Pool, Device: held.Device}
	})
}
