package track

import (
	"reflect"
	"slices"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// A groupIndex knows which pods are in each group, and which groups in each tree.
type groupIndex struct {
	*store
	*taskGraph

	pods     map[object.Ref]*trackedPod
	members  relation[group.Key, object.Ref]
	siblings map[object.Ref]siblings // by controller
	children relation[group.Key, group.Key]
	roots    map[group.Key]group.Key         // of the tree in which each group was last formed
	trees    map[group.Key]tree              // by root
	gangs    relation[group.Key, object.Ref] // the pods of each origin
	standIns map[object.Ref]*standIn
	// dirty are the groups whose objects or members have changed.
	dirty map[group.Key]struct{}
}

func newGroupIndex(s *store, a *taskGraph) groupIndex {
	return groupIndex{
		store: s, taskGraph: a, pods: map[object.Ref]*trackedPod{}, members: relation[group.Key, object.Ref]{}, siblings: map[object.Ref]siblings{},
		children: relation[group.Key, group.Key]{}, roots: map[group.Key]group.Key{}, trees: map[group.Key]tree{}, dirty: map[group.Key]struct{}{},
		gangs: relation[group.Key, object.Ref]{}, standIns: map[object.Ref]*standIn{},
	}
}

// A trackedPod is a pod as it is apart from the other members of its group.
type trackedPod struct {
	group     group.Key
	origin    kinds.Origin  // zero unless its workload is followed
	member    *group.Member // nil if it has finished
	succeeded []string
	devices   []snapshot.AllocatedDevice // held along with its nomination
	volumes   []string
	err       error
	// controller is zero if it has none, or has finished.
	controller object.Ref
}

// A tree is what came of a root and the groups below it.
type tree struct {
	groups   []group.Key
	standIns []object.Ref
	pending  *group.Pending // nil if there is nothing to place
	demand   queues.Demand  // nil unless the queues depend on it
}

// siblings are the pods of one controller, each of which shares what it can with the last.
type siblings struct {
	count int
	last  *group.Member
}

func (f *groupIndex) addSibling(p *trackedPod) {
	if p.controller != (object.Ref{}) {
		s := f.siblings[p.controller]
		p.member.ShareWith(s.last)
		f.siblings[p.controller] = siblings{s.count + 1, p.member}
	}
}

func (f *groupIndex) removeSibling(p *trackedPod) {
	if s := f.siblings[p.controller]; s.count > 1 {
		f.siblings[p.controller] = siblings{s.count - 1, s.last}
	} else {
		delete(f.siblings, p.controller)
	}
}

// replacePod files a converted pod, or with nil removes it. Most of what a kubelet writes
// changes nothing here, and then the group is left as it is.
func (f *groupIndex) replacePod(r object.Ref, p *trackedPod) {
	old := f.pods[r]
	if reflect.DeepEqual(old, p) {
		return
	}
	if p != nil {
		f.addSibling(p)
	}
	if old != nil {
		f.removeSibling(old)
		delete(f.pods, r)
		f.members.remove(old.group, r)
		f.dirty[old.group] = struct{}{}
		if old.origin != (kinds.Origin{}) {
			f.gangs.remove(old.origin.Gang, r)
			f.touch(gangRef(old.origin.Gang))
		}
	}
	if p != nil {
		f.pods[r] = p
		f.members.add(p.group, r)
		f.dirty[p.group] = struct{}{}
		if p.origin != (kinds.Origin{}) {
			f.gangs.add(p.origin.Gang, r)
			f.touch(gangRef(p.origin.Gang))
		}
	}
}

// replaceGroup notes that the object of a group has changed. Either may be nil.
func (f *groupIndex) replaceGroup(key group.Key, old, o *object.Object) {
	if parent, nested := kinds.ParentOf(old); nested {
		f.children.remove(parent, key)
		f.dirty[parent] = struct{}{}
	}
	if parent, nested := kinds.ParentOf(o); nested {
		f.children.add(parent, key)
		f.dirty[parent] = struct{}{}
	}
	f.markDirty(key, group.MaxCompositeDepth)
}

// rootOf returns the top of a group's tree. A group that lies too deep, or in a
// cycle, is a tree of its own.
func (f *groupIndex) rootOf(key group.Key) group.Key {
	up := key
	for range group.MaxCompositeDepth {
		parent, ok := kinds.ParentOf(f.object(up.Ref()))
		if !ok {
			return up
		}
		up = parent
	}
	return key
}

// markDirty notes a group, and those whose root may change with it.
func (f *groupIndex) markDirty(key group.Key, depth int) {
	f.dirty[key] = struct{}{}
	if depth > 0 {
		for child := range f.children[key] {
			f.markDirty(child, depth-1)
		}
	}
}

// queueDirtyTrees makes due the trees that dirty groups were in, and are in now.
func (f *groupIndex) queueDirtyTrees() {
	for key := range f.dirty {
		if root, formed := f.roots[key]; formed {
			f.due.add(stageTree, root.Ref())
		}
		f.due.add(stageTree, f.rootOf(key).Ref())
	}
	f.dirty = map[group.Key]struct{}{}
	for root := range f.due[stageTree] {
		for _, key := range f.trees[group.KeyOf(root)].groups {
			delete(f.roots, key)
		}
	}
}

// groupsOf returns the groups of a tree in order of name, or none if root is not
// that of one.
func (f *groupIndex) groupsOf(root group.Key) []group.Key {
	if f.rootOf(root) != root || f.object(root.Ref()) == nil && len(f.members[root])+len(f.children[root]) == 0 {
		return nil
	}
	groups := []group.Key{root}
	for i := 0; i < len(groups); i++ {
		for child := range f.children[groups[i]] {
			if child != root && f.rootOf(child) == root {
				groups = append(groups, child)
			}
		}
	}
	slices.SortFunc(groups, func(a, b group.Key) int { return a.Ref().Compare(b.Ref()) })
	return groups
}
