package queue

import (
	"reflect"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// changes are how a snapshot differs from an earlier one. The zero value is not at all.
type changes struct {
	unknown bool // anything may differ, and the other fields are zero

	pods     []podChange
	settings bool          // nodes, namespaces, limits, or what queues has
	queues   bool          // queues or flavors
	objects  bool          // slices, device classes, claims, volumes or disruption budgets
	slots    []ledger.Slot // the nodes that have changed, or whose pods have
}

// A podChange is one pod. Either side is nil if it did not exist.
type podChange struct {
	before, after *snapshot.Pod
	// onlyTimes is set if nothing differs but when it started and ends, which is the update
	// that every pod gets, and onlyTerminating if nothing but that it is now being deleted.
	onlyTimes, onlyTerminating bool
}

func changesSince(snap *snapshot.Snapshot, earlier ledger.History) (c changes) {
	var pods []*snapshot.Pod
	net := map[*snapshot.Pod]int{} // 1 if it came, and -1 if it went
	known := ledger.Read(snap).History().Since(earlier, func(change ledger.Change, undone bool) {
		switch change.Kind {
		case ledger.PodAdded, ledger.PodRemoved:
			pod := change.Pod.(*snapshot.Pod)
			pods = append(pods, pod)
			if (change.Kind == ledger.PodAdded) != undone {
				net[pod]++
			} else {
				net[pod]--
			}
		case ledger.QueuesChanged:
			c.settings, c.queues = true, true
		case ledger.NodeChanged, ledger.SettingsChanged:
			c.settings = true
		default:
			c.objects = true
			return
		}
		if change.Slot != ledger.NoSlot {
			c.slots = append(c.slots, change.Slot)
		}
	})
	if !known {
		return changes{unknown: true}
	}
	slices.Sort(c.slots)
	c.slots, c.pods = slices.Compact(c.slots), pair(pods, net)
	return c
}

// pair matches the pods that went with those of the same name that came.
func pair(pods []*snapshot.Pod, net map[*snapshot.Pod]int) (pairs []podChange) {
	index := map[name]int{}
	for _, pod := range pods {
		if net[pod] == 0 {
			continue
		}
		key := name{pod.Namespace, pod.Name}
		if _, ok := index[key]; !ok {
			index[key], pairs = len(pairs), append(pairs, podChange{})
		}
		if net[pod] > 0 {
			pairs[index[key]].after = pod
		} else {
			pairs[index[key]].before = pod
		}
	}
	for i := range pairs {
		if p := &pairs[i]; p.before != nil && p.after != nil {
			timed, deleted := *p.before, *p.before
			timed.Started, timed.Ends, deleted.Terminating = p.after.Started, p.after.Ends, true
			p.onlyTimes, p.onlyTerminating = reflect.DeepEqual(&timed, p.after), reflect.DeepEqual(&deleted, p.after)
		}
	}
	return pairs
}

func (c *changes) none() bool { return !c.wide() && !c.objects && len(c.pods) == 0 }

// wide reports whether something has changed that any rule may read.
func (c *changes) wide() bool { return c.unknown || c.settings }

// frees reports whether there may be room, or a node, to use now that there was not.
func (c *changes) frees() bool {
	return c.wide() || slices.ContainsFunc(c.pods, func(p podChange) bool { return takesRoom(p.before) && !p.onlyTimes && !p.onlyTerminating })
}

// nominations reports whether a nominated pod has changed.
func (c *changes) nominations() bool {
	return slices.ContainsFunc(c.pods, func(p podChange) bool { return isNominated(p.before) || isNominated(p.after) })
}

// takesRoom reports whether a pod, which may be nil, is bound or nominated.
func takesRoom(pod *snapshot.Pod) bool { return pod != nil && pod.Node != "" || isNominated(pod) }

func isNominated(pod *snapshot.Pod) bool {
	return pod != nil && pod.Node == "" && pod.NominatedNode != "" && !pod.Terminating
}

// usesDevices reports whether a pod may have devices, or keep them from others.
func usesDevices(pod *snapshot.Pod, snap *snapshot.Snapshot) bool {
	for resource := range pod.Requests {
		if _, served := snap.DeviceClassFor(resource); served {
			return true
		}
	}
	return len(pod.Claims)+len(pod.NominatedDevices) > 0 || snap.HoldsClaims(pod.Namespace, pod.Name)
}

func constraintsOf(pod *snapshot.Pod) *snapshot.Constraints {
	if pod.Constraints == nil {
		return &snapshot.Constraints{}
	}
	return pod.Constraints
}
