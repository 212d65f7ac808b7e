// Package group makes the groups of the model from the ways in which Kubernetes and
// other schedulers declare them.
//
// A [Builder] gathers a [Declaration] for each group, which the kind of its object fills
// in, and a [Member] for each pod. An [Expansion] adds the pods that controllers are yet
// to create. An [Assembler] then cuts each declaration into parts that have rules of their own,
// ranks their members, and gives a [Pending] group for each tree that has pods to place.
package group

import (
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
)

// A Declaration is a group as the input has it, in whichever API.
type Declaration struct {
	Key Key
	// source is nil if pods alone declare the group, or its object is missing.
	source  *object.Object
	created time.Time

	// Err is set if some of its pods cannot be known.
	Err error
	// Condition is zero if the group's API has none to write.
	Condition ConditionState

	profile      string
	queue        *queues.Ref // nil unless its object names one
	MinCount     int
	Required     string // a node label
	priority     *int32 // nil for that of the members
	MinResources corev1.ResourceList
	Claims       map[convert.ClaimEntry]convert.ClaimUse

	neverPreempts, EvictedWhole bool
	// gates and Unsupported hold for every pending pod below the group.
	gates, Unsupported []string

	// Divide, if not nil, cuts the group into the parts that its object asks for.
	Divide func(whole *Part)
	// UsesLevels is set if the labels in its parts' topologies are levels of a Topology.
	UsesLevels bool

	parent     *Declaration
	children   []*Declaration
	members    []*Member
	HasHadPods bool
	Succeeded  []string // the Volcano task, if any, of each pod that has
	// FollowsWorkload is set if the quorum is all the pods of a workload: the members that are not
	// terminating, those that are Awaited from its controller, and the stand-ins.
	FollowsWorkload bool
	Awaited         int
	standIns        []*Member

	// These are set when the tree is formed.
	treePriority *int32 // nil if the group is missing, and each pod keeps its own
	claimOwner   string // the name of the part that has the claims
	reshaped     bool   // it has parts or segments
}

// ConditionState is what an object's status says of whether it has been scheduled.
type ConditionState struct {
	Type       string
	Generation int64 // of the object
	IsTrue     bool
}

// isMissing reports whether d is named as a group that has an object, and the
// input lacks it.
func (d *Declaration) isMissing() bool { return d.source == nil && d.Key.API.objectKind() != "" }

// A Builder gathers the groups of an input and their members, for an [Assembler].
type Builder struct {
	// Quota is nil unless groups are charged to queues.
	Quota *Quota

	catalog *convert.Catalog
	groups  map[Key]*Declaration
	// all are in the order in which they came. That is nearly by name, and so quick to sort.
	// Most of a cluster is copies of lone pods, which nothing looks up and groups leaves out.
	all []*Declaration

	unpacker  object.Unpacker
	prototype prototype
	previous  *Member // the last to be converted
	// warnedOfLimit is set once a bare pod has had that warning, which all its like would repeat.
	warnedOfLimit bool
}

// NewBuilder returns one that converts pods with c.
func NewBuilder(c *convert.Catalog) *Builder {
	return &Builder{catalog: c, groups: map[Key]*Declaration{}}
}

// Declaration returns a group, which is empty when it is first asked for.
func (b *Builder) Declaration(key Key) *Declaration {
	d := b.groups[key]
	if d == nil {
		d = &Declaration{Key: key}
		b.groups[key], b.all = d, append(b.all, d)
	}
	return d
}

// Declare returns the group that an object stands for, for its kind to fill in.
func (b *Builder) Declare(a API, source *object.Object) *Declaration {
	return b.DeclareFor(Key{a, source.Value.GetNamespace(), source.Value.GetName()}, source)
}

// DeclareFor returns a group that the controller of a workload would make.
func (b *Builder) DeclareFor(key Key, workload *object.Object) *Declaration {
	d := b.Declaration(key)
	d.source, d.created = workload, workload.Value.GetCreationTimestamp().Time
	d.profile = workload.Value.GetAnnotations()[convert.ProfileAnnotation]
	d.NameQueue(queues.Named(workload.Value.GetLabels(), workload.Value.GetAnnotations()))
	return d
}

// Gate holds back the pending pods of d.
func (d *Declaration) Gate(reason string) { d.gates = append(d.gates, reason) }

// IsNested reports whether d lies below another group.
func (d *Declaration) IsNested() bool { return d.parent != nil }

// Members yields those of all groups.
func (b *Builder) Members() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, d := range b.all {
			for _, m := range d.members {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// Nest puts d below another group.
func (b *Builder) Nest(d *Declaration, parent Key) {
	d.parent = b.Declaration(parent)
	d.parent.children = append(d.parent.children, d)
}
