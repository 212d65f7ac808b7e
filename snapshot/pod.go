package snapshot

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/wide"
)

// A Pod is one unit of work, pending or bound to a node. A pod that has
// finished has no place in the model: leave it out.
type Pod struct {
	Namespace, Name string
	UID             string // optional; tells a pod from a later one of the same name
	Labels          map[string]string

	// Group names the PodGroup, in the pod's namespace, that a bound pod is a
	// member of. Applying a plan sets it; a pending pod need not.
	Group string
	// Rank is the pod's index in its group, if it has one. Neighbouring ranks
	// are placed close together, and segments are cut by rank.
	Rank *int
	// Priority decides who may evict the pod, and against whom it holds room while
	// it is nominated. A member of a group has the priority of its group.
	Priority int32
	// EvictedWith, if set, is equal for the bound pods of a namespace that are
	// evicted together or not at all. GroupMinCount is the MinCount of the pod's
	// group, whose extra pods are evicted first. Applying a plan sets both.
	EvictedWith   string
	GroupMinCount int
	// EvictedBelow, if positive, lets the pods of that unit go one by one while at least so many remain. To
	// go below that, the whole unit is evicted. If it differs among them the strictest holds. Applying a plan sets it.
	EvictedBelow int
	// NeverEvicted keeps a bound pod, and so its whole unit, from being a victim.
	NeverEvicted bool
	// Started is when a bound pod began to run. Younger pods are evicted first, and
	// the zero value is the youngest.
	Started time.Time
	// Ends is when it will have finished, or zero if that is not known. A queue reads it to see
	// when room will come free.
	Ends time.Time
	// Permanent marks one that never ends, such as a node's agent. If it is NeverEvicted too, it
	// stays on a node that is drained.
	Permanent bool

	// Requests is the pod's effective total, init containers and overhead
	// included.
	Requests Resources
	// Portions divides entries of Requests among containers, and is read only where a
	// DeviceClass serves the resource. Each portion is a request for that many
	// different devices, so two portions may share a shareable one. They add up to at
	// most the entry. A resource that is not listed is one portion.
	Portions map[string][]int64
	// Draws are quantities that no node has to offer and only a Limit or a Queue counts,
	// such as watts.
	Draws Resources
	// Charge, which may be nil, says whose quota it uses.
	Charge *Charge
	// Claims are the devices that it needs.
	Claims []ClaimRef
	// Constraints may be nil, and may be shared by any number of pods.
	Constraints *Constraints

	// Node is where the pod is bound, or empty while it is pending.
	Node string
	// NominatedNode is where a pending pod expects to run. It is tried first
	// for this pod, and the room is held against groups of no higher priority,
	// even while the pod is gated.
	NominatedNode string
	// NominatedDevices are held along with that room.
	NominatedDevices []AllocatedDevice
	// Terminating is set while the pod is being deleted. If bound it keeps its
	// room but is not counted by topology spread; if pending it is not placed.
	Terminating bool
}

// constraints returns the constraints of p, empty if it has none.
func (p *Pod) constraints() *Constraints {
	if p.Constraints == nil {
		return &Constraints{}
	}
	return p.Constraints
}

// Consumes returns what p adds to a Limit on the given resource.
func (p *Pod) Consumes(resource string) int64 {
	if resource == Pods {
		return wide.Add(1, p.Draws[resource])
	}
	return wide.Add(p.Requests[resource], p.Draws[resource])
}

// Constraints are the rules of a pod beyond its requests. The zero value allows
// any node without taints.
type Constraints struct {
	// A node must have every label of NodeSelector and match NodeAffinity.
	NodeSelector map[string]string
	NodeAffinity NodeTerms
	Tolerations  []Toleration
	// Features are the kubelet features that a node must declare.
	Features  []string
	HostPorts []HostPort

	// Affinity asks, for each term, that the node's domain hold a pod which all
	// the terms select. If there is no such pod yet, a pod that its own terms
	// select may go to any node that has their keys.
	Affinity []PodTerm
	// AntiAffinity keeps the pod and those that a term selects in different
	// domains, whichever of them comes first.
	AntiAffinity []PodTerm
	Spread       []Spread

	// VolumeAffinity has an entry for each volume that only some nodes reach.
	VolumeAffinity []NodeTerms
	// ExclusiveVolumes name the volume claims, in the pod's namespace, that one
	// pod at a time may use.
	ExclusiveVolumes []string
	// Mounts are the volume claims that count against an attach limit, or have no volume yet.
	Mounts []Mount
	// NominatedVolumes are held along with the room of a pod that has a NominatedNode.
	NominatedVolumes []string

	// Preferences rank the nodes that fit and never rule one out.
	PreferredNodes []NodePreference
	PreferredPods  []PodPreference

	// Gates say what the pod is waiting for, such as a scheduling gate or a
	// missing volume claim. A gated pod is a member but is not placed.
	Gates []string
	// Unsupported names constraints of the pod that this model cannot express.
	// Scheduling the pod is an error unless the caller enforces them itself.
	Unsupported []string
}

// Tolerates reports whether one of the tolerations of c matches the taint.
func (c *Constraints) Tolerates(taint Taint) bool {
	return c != nil && slices.ContainsFunc(c.Tolerations, func(t Toleration) bool { return t.matches(taint) })
}

// A HostPort is a port that a pod occupies on its node.
type HostPort struct {
	Port     uint16
	Protocol string // empty is TCP
	IP       string // empty is 0.0.0.0, every address
}

// Clashes reports whether one node cannot serve both p and q.
func (p HostPort) Clashes(q HostPort) bool {
	p, q = p.withDefaults(), q.withDefaults()
	return p.Port == q.Port && p.Protocol == q.Protocol && (p.IP == q.IP || p.IP == anyIP || q.IP == anyIP)
}

const anyIP = "0.0.0.0"

func (p HostPort) withDefaults() HostPort {
	if p.Protocol == "" {
		p.Protocol = "TCP"
	}
	if p.IP == "" {
		p.IP = anyIP
	}
	return p
}

// A Spread keeps the numbers of certain pods level across domains. It is
// tested as each pod is placed, so the order of a plan's bindings matters.
type Spread struct {
	// Selector picks the pods that are counted, in the pod's own namespace.
	Selector    Selector
	TopologyKey string
	// MaxSkew, at least 1, is how far the count of the pod's domain may exceed
	// that of the emptiest one.
	MaxSkew int
	// MinDomains makes the emptiest count zero while there are fewer domains.
	MinDomains int

	// By default the nodes that count are those that pass the pod's
	// NodeSelector and NodeAffinity, whatever their taints.
	IgnoreNodeAffinity bool
	HonorTaints        bool

	// Soft makes the constraint a preference, as ScheduleAnyway does.
	Soft bool
}

// A NodePreference adds its weight to the nodes that match its term.
type NodePreference struct {
	Weight int32 // 1 to 100 in Kubernetes
	Term   NodeTerm
}

// A PodPreference adds its weight to a domain for each pod there that its term
// selects. A negative weight is preferred anti-affinity.
type PodPreference struct {
	Weight int32 // -100 to 100 in Kubernetes
	Term   PodTerm
}
