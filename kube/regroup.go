package kube

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/snapshot"
)

// A trackedPod is a pod as it is apart from the other members of its group.
type trackedPod struct {
	group     groupKey
	member    *member // nil if it has finished
	succeeded int
	devices   []snapshot.AllocatedDevice // held along with its nomination
	err       error
	// controller is zero if it has none, or has finished.
	controller ref
}

// siblings are the pods of one controller, each of which shares what it can with the last.
type siblings struct {
	count int
	last  *member
}

func (t *Tracker) addSibling(p *trackedPod) {
	if p.controller != (ref{}) {
		s := t.siblings[p.controller]
		p.member.shareWith(s.last)
		t.siblings[p.controller] = siblings{s.count + 1, p.member}
	}
}

func (t *Tracker) removeSibling(p *trackedPod) {
	if s := t.siblings[p.controller]; s.count > 1 {
		t.siblings[p.controller] = siblings{s.count - 1, s.last}
	} else {
		delete(t.siblings, p.controller)
	}
}

// A tree is what came of a root and the groups below it.
type tree struct {
	groups  []groupKey
	pending *Group // nil if there is nothing to place
}

// pod converts one pod. Most of what a kubelet writes changes nothing here, and
// then the group is left as it is.
func (v *revision) pod() {
	old, p := v.pods[v.of], v.convertPod()
	if reflect.DeepEqual(old, p) {
		return
	}
	if p != nil {
		v.addSibling(p)
	}
	if old != nil {
		v.removeSibling(old)
		delete(v.pods, v.of)
		v.members.remove(old.group, v.of)
		v.unsettled[old.group] = struct{}{}
	}
	if p != nil {
		v.pods[v.of] = p
		v.members.add(p.group, v.of)
		v.unsettled[p.group] = struct{}{}
	}
}

func (v *revision) convertPod() *trackedPod {
	o := v.object(v.of)
	if o == nil {
		return nil
	}
	pod, l := v.assumedPod(), newLoader(v.catalog)
	p := &trackedPod{group: groupOf(pod), devices: v.placed[v.of].devices}
	if len(pod.Spec.ResourceClaims) > 0 { // they may be those of its group
		v.reads.note(p.group.ref())
		if group := v.object(p.group.ref()); group != nil {
			l.declare(&findings{source: group})
		}
	}
	p.err = v.run(o, func(f *findings) { l.join(p.group, &podConverter{findings: f, catalog: v.catalog, pod: pod}) })
	d := l.groups[p.group]
	p.succeeded = d.succeeded
	if len(d.members) > 0 {
		p.member = d.members[0]
		if by := metav1.GetControllerOfNoCopy(pod); by != nil {
			p.controller = ref{by.Kind, pod.Namespace, by.Name}
		}
		if p.err != nil {
			p.member.salvage(pod)
		}
	}
	return p
}

// salvage keeps enough of a pod that cannot be used for it to hold its room, and
// for its group to be told.
func (m *member) salvage(pod *corev1.Pod) {
	m.Namespace, m.Name, m.UID, m.Node = pod.Namespace, pod.Name, string(pod.UID), pod.Spec.NodeName
	m.NominatedNode, m.request = "", topologyRequest{}
}

func parentOf(o *object) (parent groupKey, ok bool) {
	if o == nil {
		return parent, false
	}
	group, native := o.value.(*PodGroup)
	if !native || group.Spec.ParentCompositePodGroupName == "" {
		return parent, false
	}
	return groupKey{compositeAPI, group.Namespace, group.Spec.ParentCompositePodGroupName}, true
}

// rootOf returns the top of a group's tree. A group that lies too deep, or in a
// cycle, is a tree of its own.
func (t *Tracker) rootOf(key groupKey) groupKey {
	up := key
	for range maxCompositeDepth {
		parent, ok := parentOf(t.object(up.ref()))
		if !ok {
			return up
		}
		up = parent
	}
	return key
}

// unsettleBelow notes a group, and those whose root may change with it.
func (t *Tracker) unsettleBelow(key groupKey, depth int) {
	if t.unsettled[key] = struct{}{}; depth > 0 {
		for child := range t.children[key] {
			t.unsettleBelow(child, depth-1)
		}
	}
}

// settle makes due the trees that unsettled groups were in, and are in now.
func (t *Tracker) settle() {
	for key := range t.unsettled {
		if root, formed := t.roots[key]; formed {
			t.due.add(stageTree, root.ref())
		}
		t.due.add(stageTree, t.rootOf(key).ref())
	}
	t.unsettled = map[groupKey]struct{}{}
	for root := range t.due[stageTree] {
		for _, key := range t.trees[root.groupKey()].groups {
			delete(t.roots, key)
		}
	}
}

// groupsOf returns the groups of a tree in order of name, or none if root is not
// that of one.
func (t *Tracker) groupsOf(root groupKey) []groupKey {
	if t.rootOf(root) != root || t.object(root.ref()) == nil && len(t.members[root])+len(t.children[root]) == 0 {
		return nil
	}
	groups := []groupKey{root}
	for i := 0; i < len(groups); i++ {
		for child := range t.children[groups[i]] {
			if child != root && t.rootOf(child) == root {
				groups = append(groups, child)
			}
		}
	}
	slices.SortFunc(groups, func(a, b groupKey) int { return a.ref().compare(b.ref()) })
	return groups
}

// tree forms a tree of groups from pods that are converted already.
func (v *revision) tree() {
	root := v.of.groupKey()
	formed := tree{groups: v.groupsOf(root)}
	if len(formed.groups) > 0 {
		formed.pending = v.form(root, formed.groups)
	}
	if old := v.trees[root].pending; reflect.DeepEqual(old, formed.pending) {
		formed.pending = old
	} else {
		name := cmp.Or(root.modelName(), string(lonePod)+"/"+root.name)
		v.changed[types.NamespacedName{Namespace: root.namespace, Name: name}] = formed.pending
	}
	if v.trees[root] = formed; len(formed.groups) == 0 {
		delete(v.trees, root)
	}
}

func (v *revision) form(root groupKey, groups []groupKey) *Group {
	l := newLoader(v.catalog)
	l.hierarchies, l.findNode = v.hierarchies, v.findNode
	var err error
	for _, key := range groups {
		v.roots[key] = root
		if o := v.object(key.ref()); o != nil {
			err = cmp.Or(err, v.run(o, l.declare))
		}
		d := l.declaration(key)
		for _, r := range slices.SortedFunc(maps.Keys(v.members[key]), ref.compare) {
			p := v.pods[r]
			d.hasHadPods, d.succeeded, err = true, d.succeeded+p.succeeded, cmp.Or(err, p.err)
			if p.member != nil {
				m := *p.member // forming a group writes its members
				d.add(&m)
			}
		}
	}
	d := l.groups[root]
	if d.parent != nil {
		d.parent, d.children, err = nil, nil, d.errTooDeep()
	}
	l.formGroup(d)
	for _, pod := range l.pods {
		r := ref{"Pod", pod.Namespace, pod.Name}
		pod.NominatedDevices = v.pods[r].devices
		v.state(r, pod)
	}
	if len(l.Pending) == 0 {
		return nil
	}
	l.Pending[0].Err = cmp.Or(err, l.Pending[0].Err)
	return l.Pending[0]
}

func (v *revision) findNode(name string) (snapshot.Node, bool) {
	r := ref{kind: "Node", name: name}
	v.reads.note(r)
	node, found := v.latest(r).(snapshot.Node)
	return node, found
}
