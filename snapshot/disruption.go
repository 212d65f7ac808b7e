package snapshot

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"slices"

	"github.com/muster/muster/internal/ledger"
)

// A DisruptionBudget says how many of some pods may be evicted, as the status of a
// PodDisruptionBudget does.
type DisruptionBudget struct {
	Namespace, Name string
	// Selector picks the pods of the namespace that are covered. As in
	// kube-scheduler, an empty one covers none, and none covers a pod without labels. Package move
	// makes neither exception, as the Eviction API does not.
	Selector Selector
	// Allowed is how many more may go. Applying a plan lowers it.
	Allowed int
	// Disrupted names the pods that were taken from Allowed already.
	Disrupted []string
}

// Covers reports whether evicting a pod takes from b.
func (b *DisruptionBudget) Covers(pod *Pod) bool {
	return pod != nil && pod.Namespace == b.Namespace && len(b.Selector) > 0 && len(pod.Labels) > 0 && !pod.Terminating &&
		b.Selector.Matches(pod.Labels) && !slices.Contains(b.Disrupted, pod.Name)
}

type budgetEntry struct{ *DisruptionBudget }

func (a budgetEntry) Less(b budgetEntry) bool {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) < 0
}

// SetDisruptionBudget adds a budget, or replaces the one of the same namespace and name.
func (s *Snapshot) SetDisruptionBudget(budget DisruptionBudget) error {
	err := first(
		must(budget.Name != "", "Name", "is empty"),
		must(budget.Allowed >= 0, "Allowed", "is negative"),
		each("Selector", budget.Selector, Requirement.flaw),
	).in("budget", budget.Namespace, budget.Name)
	if err == nil {
		s.budgets.Put(s.write().Owner(), budgetEntry{&budget})
	}
	return err
}

// RemoveDisruptionBudget removes a budget and reports whether there was one.
func (s *Snapshot) RemoveDisruptionBudget(namespace, name string) bool {
	found, ok := s.budgets.Get(budgetEntry{&DisruptionBudget{Namespace: namespace, Name: name}})
	if ok {
		s.budgets.Delete(s.write().Owner(), found)
	}
	return ok
}

// DisruptionBudgets yields the budgets of a namespace, in order of name.
func (s *Snapshot) DisruptionBudgets(namespace string) iter.Seq[*DisruptionBudget] {
	return func(yield func(*DisruptionBudget) bool) {
		for b := range s.budgets.From(budgetEntry{&DisruptionBudget{Namespace: namespace}}) {
			if b.Namespace != namespace || !yield(b.DisruptionBudget) {
				return
			}
		}
	}
}

// An Eviction names a running pod that must be gone. A UID that is set must be
// that of the pod.
type Eviction struct {
	Namespace, Pod, UID string
	Node                string
}

// stillBound reports whether the pod of an eviction is still bound where it was.
func (s *Snapshot) stillBound(e Eviction) bool {
	pod, ok := s.Pod(e.Namespace, e.Pod)
	return ok && pod.Node != "" && pod.Node == e.Node && !replaced(e.UID, pod.UID)
}

// vacated returns s without the pods that a plan waits for, if they can go.
func (s *Snapshot) vacated(plan Plan) (*Snapshot, error) {
	if len(plan.Victims)+len(plan.WaitFor) == 0 {
		return s, nil
	}
	fork, victims := s.Fork(), map[Eviction]bool{}
	for _, e := range plan.Victims {
		victims[e] = true
	}
	refuse := func(e Eviction, why string) error {
		return &Error{Code: ErrConflict, Object: objectName("pod", e.Namespace, e.Pod), Detail: why}
	}
	for _, e := range plan.WaitFor {
		if !s.stillBound(e) {
			continue
		}
		if pod, _ := s.Pod(e.Namespace, e.Pod); !pod.Terminating && !victims[e] {
			return nil, refuse(e, "is waited for, but is neither a victim nor terminating")
		}
		fork.Release(e.Namespace, e.Pod)
	}
	for _, e := range plan.Victims {
		if pod, _ := s.Pod(e.Namespace, e.Pod); s.stillBound(e) && !pod.Terminating {
			if why := fork.protection(pod, plan); why != "" {
				return nil, refuse(e, "cannot be evicted: "+why)
			}
		}
	}
	return fork, nil
}

// protection returns why a plan may not evict a pod, or "". All that the plan
// waits for is gone from s.
func (s *Snapshot) protection(pod *Pod, plan Plan) string {
	g := plan.Group
	switch _, stays := s.Pod(pod.Namespace, pod.Name); {
	case stays:
		return "the plan does not wait for it"
	case len(plan.Bindings) == 0:
		return "the plan binds no pod"
	case g.NeverPreempts:
		return "the group never preempts"
	case pod.NeverEvicted:
		return "it is never evicted"
	case g.Queue == "" && pod.Priority >= g.Priority:
		return fmt.Sprintf("its priority %d is not below %d", pod.Priority, g.Priority)
	case pod.Namespace == g.Namespace && pod.Group != "" && g.includes(pod.Group):
		return "it is a member of the group"
	}
	if g.Queue != "" {
		if why := s.queueProtection(pod, g); why != "" {
			return why
		}
	}
	left := s.read().Tagged(ledger.Tag{Kind: ledger.EvictionUnit, Namespace: pod.Namespace, Text: pod.EvictedWith})
	if len(left) > 0 && (pod.EvictedBelow <= 0 || len(left) < pod.EvictedBelow) {
		return fmt.Sprintf("the pod %q must go with it", left[0].Pod.Name)
	}
	return ""
}

// includes reports whether g or one of its subgroups has the given name.
func (g *PodGroup) includes(name string) bool {
	return g.Name == name || slices.ContainsFunc(g.Subgroups, func(sub *PodGroup) bool { return sub.includes(name) })
}

// reserve starts the evictions of a plan, and nominates the pods that it would bind.
// It writes nothing the second time, so that a queue sees no change to act on.
func (s *Snapshot) reserve(plan Plan, placed []placement) {
	for _, e := range plan.Victims {
		running, _ := s.Pod(e.Namespace, e.Pod)
		if !s.stillBound(e) || running.Terminating {
			continue
		}
		for _, b := range slices.Collect(s.DisruptionBudgets(e.Namespace)) {
			if b.Covers(running) && b.Allowed > 0 {
				charged := *b
				charged.Allowed--
				s.budgets.Put(s.write().Owner(), budgetEntry{&charged})
			}
		}
		leaving := *running
		leaving.Terminating = true
		s.setPod(&leaving)
	}
	for _, p := range placed {
		pod := p.pod
		pod.Node, pod.NominatedNode = "", pod.Node
		if known, _ := s.Pod(pod.Namespace, pod.Name); known == nil || known.NominatedNode != pod.NominatedNode ||
			known.Priority != pod.Priority || !reflect.DeepEqual(known.Charge, pod.Charge) ||
			!reflect.DeepEqual(known.NominatedDevices, pod.NominatedDevices) ||
			!slices.Equal(known.constraints().NominatedVolumes, pod.constraints().NominatedVolumes) {
			s.setPod(pod)
		}
	}
}

// HoldsClaims reports whether any claim is reserved for a pod, so that evicting it
// may free devices.
func (s *Snapshot) HoldsClaims(namespace, pod string) bool {
	r, ok := s.reservations.Ceil(reservation{namespace: namespace, pod: pod})
	return ok && r.namespace == namespace && r.pod == pod
}
