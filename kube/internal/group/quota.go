package group

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// Quota is what groups need in order to be charged to queues. A nil one charges nothing.
type Quota struct {
	*queues.Set
	// Above returns the queue that an object names, or a workload above it. It may be nil.
	Above func(*object.Object) queues.Ref
	// LabelsOf returns those of a namespace.
	LabelsOf func(namespace string) map[string]string
}

// A memberQuota is what a pod says of quota.
type memberQuota struct {
	queue queues.Ref
	caps  []string
}

// queueOf returns the queue of a pod that is, or is made by, an object.
func (q *Quota) queueOf(source *object.Object, pod *corev1.Pod) queues.Ref {
	ref := queues.Named(pod.Labels, pod.Annotations)
	if q.Above != nil {
		ref = ref.Or(q.Above(source))
	}
	if pod.Spec.SchedulerName == "volcano" {
		ref = ref.Or(queues.Ref{System: queues.Volcano})
	}
	return ref
}

// GroupOf is [OfPod], except that the pods of a workload in a queue of Kueue's are one group.
func (q *Quota) GroupOf(source *object.Object, pod *corev1.Pod) Key {
	key := OfPod(pod)
	if q != nil && key.API == LonePod && pod.Labels[queues.KueueQueue] == "" && q.queueOf(source, pod).System == queues.Kueue {
		return OfController(pod)
	}
	return key
}

// kueueGates only say that Kueue is yet to admit a pod, which is what a plan with quota decides.
var kueueGates = []string{"kueue.x-k8s.io/admission", "kueue.x-k8s.io/topology"}

// convert is [convert.Pod] for a member, with its queue and its caps.
func (q *Quota) convert(f *object.Findings, c *convert.Catalog, pod *corev1.Pod, options convert.PodOptions, m *Member) {
	if q == nil {
		m.Pod = convert.Pod(f, c, pod, options)
		return
	}
	m.quota = &memberQuota{queue: q.queueOf(f.Source, pod)}
	if m.quota.queue.System == queues.Kueue && !c.Inventory.Live { // a server binds no pod that has a gate
		pod.Spec.SchedulingGates = slices.DeleteFunc(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) bool { return slices.Contains(kueueGates, g.Name) })
	}
	m.Pod = convert.Pod(f, c, pod, options)
	if f.Err != nil {
		return
	}
	var gate string
	m.quota.caps, gate = q.Caps(f, pod, &m.Pod)
	if gate != "" && m.UID == "" && m.IsPending() {
		m.Constraints = (&Declaration{gates: []string{gate}}).imposeOn(m.Constraints)
	}
}

// NameQueue says that an object of the group names a queue.
func (d *Declaration) NameQueue(ref queues.Ref) {
	if ref == (queues.Ref{}) {
		return
	}
	if d.queue != nil {
		ref = d.queue.Or(ref)
	}
	d.queue = &ref
}

// namedQueue returns the first that an object of a tree names.
func (d *Declaration) namedQueue() (ref queues.Ref) {
	if d.queue != nil {
		ref = *d.queue
	}
	for _, child := range d.children {
		ref = ref.Or(child.namedQueue())
	}
	return ref
}

// account finds the queue of a tree, and charges its members to that and to their caps.
func (as *Assembler) account(g *Pending, root *Declaration, members []*Member) queues.Account {
	ref := root.namedQueue()
	for _, m := range members {
		own := m.quota.queue
		ref = ref.Or(own)
		if own.System == ref.System && own.Name != "" && own.Name != ref.Name && m.IsPending() {
			g.failf("names two queues: %q and, in the pod %q, %q", ref.Name, m.Name, own.Name)
		}
	}
	account := as.Quota.Resolve(ref, root.Key.Namespace, as.Quota.LabelsOf)
	if account.Gate != "" {
		root.Gate(account.Gate)
	}
	root.EvictedWhole = root.EvictedWhole || account.Whole
	var pending *snapshot.Charge // the last, so that pods go on sharing
	for _, m := range members {
		caps := as.capsOf(m)
		switch node := cmp.Or(m.Node, m.NominatedNode); {
		case node != "" && (account.Queue != "" || len(caps) > 0):
			found, _ := as.FindNode(node)
			m.Charge = &snapshot.Charge{Queue: account.Queue, Priority: account.Priority, Submitted: g.Created, Flavors: as.Quota.Flavors(account.Queue, &found), Caps: caps}
		case len(caps) > 0:
			if pending == nil || !slices.Equal(pending.Caps, caps) {
				pending = &snapshot.Charge{Caps: caps}
			}
			m.Charge = pending
		}
		if account.Queue != "" && !m.Terminating {
			as.Demand.Add(account.Queue, &m.Pod)
		}
	}
	if ref.System == queues.KAI {
		as.applyKAIRules(root, members)
	}
	return account
}

// capsOf returns those that a member is charged to. One that is pending and exists has passed them
// already, and cannot be refused, so it is taken off their amounts instead.
func (as *Assembler) capsOf(m *Member) []string {
	if !m.IsPending() || m.UID == "" {
		return m.quota.caps
	}
	for _, name := range m.quota.caps {
		as.Demand.Add(name, &m.Pod)
	}
	return nil
}

func (as *Assembler) applyKAIRules(root *Declaration, members []*Member) {
	priority := root.highestPriority()
	if root.priority != nil {
		priority = *root.priority
	}
	for _, m := range members {
		m.NeverEvicted = m.NeverEvicted || priority >= queues.KAIProtected
		if priority >= queues.KAIProtected && m.IsPending() {
			as.Warnings = append(as.Warnings, errKAIBorrows)
		}
		if m.Share != (convert.GPUShare{}) {
			as.Warnings = append(as.Warnings, errKAIShares)
		}
	}
}

var (
	errKAIBorrows = &snapshot.Error{
		Code: snapshot.ErrUnsupported, Object: "KAI's queues", Detail: "a workload of priority 100 or more may borrow in the plan, though KAI holds it to its queue's quota",
	}
	errKAIShares = &snapshot.Error{Code: snapshot.ErrUnsupported, Object: "KAI's queues", Detail: "pods are not charged for the GPUs of a node on which some are shared"}
)
