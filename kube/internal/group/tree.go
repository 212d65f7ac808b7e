package group

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// MaxCompositeDepth is twice what Kubernetes allows, and leaves the model room
// for the parts of a leaf.
const MaxCompositeDepth = 8

// An Assembler turns declarations into the groups and pods of the model.
type Assembler struct {
	Hierarchies [][]string // the levels of each Kueue Topology
	FindNode    func(name string) (snapshot.Node, bool)
	Reads       *object.Reads
	// Catalog converts the placeholders of pods that do not exist yet. Without it there are none.
	Catalog      *convert.Catalog
	placeholders int
	// Quota, if not nil, charges the groups, and what their pods request is added to Demand.
	Quota  *Quota
	Demand queues.Demand

	// These are what it has made.
	Pending  []*Pending
	Pods     []snapshot.Pod // those that are bound or nominated
	StandIns []object.Ref
	Warnings []error
	// Running, if not nil, gathers what it takes to move the pods that are bound.
	Running *Running
}

// AssembleAll turns each tree of declarations into a pending group and its bound pods, and puts
// the groups in queue order.
func (as *Assembler) AssembleAll(b *Builder) error {
	all := b.all
	b.all = nil
	slices.SortFunc(all, func(a, b *Declaration) int { return a.Key.Ref().Compare(b.Key.Ref()) })
	members := 0
	for _, d := range all {
		members += len(d.members)
		depth := 0
		for up := d; up != nil; up = up.parent {
			depth++
			if depth > MaxCompositeDepth {
				return d.errTooDeep()
			}
		}
	}
	as.Pods = make([]snapshot.Pod, 0, members)
	for i, d := range all {
		if d.parent == nil {
			as.assemble(d)
		}
		if d.Key.API == LonePod { // most of a cluster, and of no further use
			delete(b.groups, d.Key)
			all[i] = nil
		}
	}
	slices.SortStableFunc(as.Pending, func(a, b *Pending) int {
		return cmp.Or(cmp.Compare(b.PodGroup.Priority, a.PodGroup.Priority), comparePartial(a, b), compareCreation(a.Created, b.Created),
			strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return nil
}

func (d *Declaration) errTooDeep() error {
	return d.source.Errorf(snapshot.ErrInvalid, "spec.parentCompositePodGroupName",
		"leads into a cycle, or to more than %d levels of groups", MaxCompositeDepth)
}

// comparePartial puts first a gang whose members hold room to no purpose.
func comparePartial(a, b *Pending) int {
	switch {
	case a.Partial == b.Partial:
		return 0
	case a.Partial:
		return -1
	}
	return 1
}

// compareCreation puts the zero time, of what is yet to be created, last.
func compareCreation(a, b time.Time) int {
	if a.IsZero() != b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// AssembleTree forms one tree. A group that lies too deep, or in a cycle, is formed on its own
// and is an error.
func (as *Assembler) AssembleTree(root *Declaration) (err error) {
	if root.parent != nil {
		root.parent, root.children, err = nil, nil, root.errTooDeep()
	}
	as.assemble(root)
	return err
}

func (as *Assembler) assemble(root *Declaration) {
	g := &Pending{Namespace: root.Key.Namespace, Name: root.Key.Name, Created: root.created}
	members := slices.Collect(root.allMembers())
	if root.source == nil && len(members) > 0 {
		g.Created = slices.MinFunc(members, func(a, b *Member) int { return compareCreation(a.created, b.created) }).created
	}
	for _, m := range members {
		first := members[0]
		g.SchedulerName = first.scheduler
		if m.scheduler != first.scheduler {
			g.failf("pods %q and %q differ in schedulerName: %q and %q", first.Name, m.Name, first.scheduler, m.scheduler)
			break
		}
	}
	if i := slices.IndexFunc(members, func(m *Member) bool { return m.fault != nil && m.IsPending() }); i >= 0 {
		g.Err = members[i].fault
	}
	g.Err = cmp.Or(root.Err, g.Err)
	var account queues.Account
	if as.Quota != nil {
		account = as.account(g, root, members)
	}
	g.PodGroup = as.model(g, root)
	if account.Queue != "" {
		g.PodGroup.Queue, g.PodGroup.QueuePriority, g.PodGroup.Submitted = account.Queue, account.Priority, g.Created
	}
	g.PodGroup.Priority = ptr.Deref(root.treePriority, root.highestPriority())
	g.PodGroup.NeverPreempts = root.forbidsPreemption()
	as.Running.add(root, g, members)
	if len(g.Leaves) > 0 {
		g.PodGroup.Profile = root.chooseProfile(g, members)
		g.PodGroup.MinResources = root.raiseFloor(nil)
		if t := &g.PodGroup.Topology; len(members) == 1 && len(g.PodGroup.Subgroups) == 0 && t.Required+t.Preferred == "" {
			t.Spared = as.sparedLevels()
		}
		g.RunTime = longestRunTime(members)
		g.Partial = slices.ContainsFunc(members, (*Member).isRunning) && !root.hasQuorum()
		g.Stored = root.isStored()
		if len(root.children) > 0 && root.hasQuorum() {
			for i := range g.Leaves {
				g.Leaves[i].RootRuns = true
			}
		}
		as.Pending = append(as.Pending, g)
	}
}

// chooseProfile returns the profile that the root's object names, or else the one
// that its pending pods agree on.
func (d *Declaration) chooseProfile(g *Pending, members []*Member) (profile string) {
	if d.profile != "" {
		return d.profile
	}
	for _, m := range members {
		switch named := m.Annotations[convert.ProfileAnnotation]; {
		case named == "" || !m.IsPending():
		case profile != "" && named != profile:
			g.failf("pods differ in %s: %q and %q", convert.ProfileAnnotation, profile, named)
		default:
			profile = named
		}
	}
	return profile
}

func longestRunTime(members []*Member) (longest time.Duration) {
	for _, m := range members {
		if m.IsPending() {
			if m.runTime == 0 {
				return 0
			}
			longest = max(longest, m.runTime)
		}
	}
	return longest
}

// hasQuorum reports whether enough members or children of d run, and at least one.
func (d *Declaration) hasQuorum() bool {
	running := 0
	for _, m := range d.members {
		if m.isRunning() {
			running++
		}
	}
	for _, child := range d.children {
		if child.hasQuorum() {
			running++
		}
	}
	return running >= max(d.MinCount, 1)
}

func (d *Declaration) allMembers() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for queue := []*Declaration{d}; len(queue) > 0; queue = append(queue[1:], queue[0].children...) {
			for _, m := range queue[0].members {
				if !yield(m) {
					return
				}
			}
		}
	}
}

// model converts d and the groups below it, and notes in g those to report on.
func (as *Assembler) model(g *Pending, d *Declaration) *snapshot.PodGroup {
	if d.source == nil {
		as.inferFromMembers(g, d)
	}
	d.inheritPriority()
	as.admitStandIns(d)
	if up := d.parent; up != nil {
		d.gates, d.Unsupported = slices.Concat(d.gates, up.gates), slices.Concat(d.Unsupported, up.Unsupported)
	}
	whole := &Part{name: d.Key.ModelName(), MinCount: d.MinCount, Topology: snapshot.Topology{Required: d.Required}, Members: d.members}
	as.divide(d, whole)
	converted := as.convertPart(d, whole)
	converted.EvictedWhole, converted.EvictedBelow = d.isUnit(), d.evictedBelow()
	for _, child := range d.children {
		converted.Subgroups = append(converted.Subgroups, as.model(g, child))
	}
	if d.isPending() {
		g.Leaves = append(g.Leaves, newLeaf(d))
	}
	return converted
}

// inferFromMembers completes a group that has no object.
func (as *Assembler) inferFromMembers(g *Pending, d *Declaration) {
	switch by := d.Key.API.membership(); {
	case d.isMissing():
		d.Gate(convert.Missing(d.Key.API.objectKind(), d.Key.Name))
	case d.FollowsWorkload:
		d.MinCount = d.countLive() + d.Awaited + len(d.standIns)
	case by == nil || len(d.members) == 0:
		d.MinCount = len(d.members)
	default:
		if err := by.infer(as, d); err != nil {
			g.failf("%v", err)
		}
	}
}

// isPending reports whether d has pods to place, or is a gang whose first pod
// is yet to come.
func (d *Declaration) isPending() bool {
	if d.HasHadPods || len(d.children) > 0 {
		return slices.ContainsFunc(d.members, (*Member).IsPending)
	}
	return d.MinCount > 0 && !d.Condition.IsTrue || d.Err != nil
}
