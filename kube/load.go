package kube

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/snapshot"
)

// A Cluster is a set of Kubernetes objects in muster's terms.
type Cluster struct {
	// Snapshot holds the nodes, devices, claims and budgets, and the pods that are
	// bound or nominated.
	Snapshot *snapshot.Snapshot
	// Pending are the groups to schedule, in queue order: by priority, then
	// creation time, then namespace and name. What has no creation time is
	// about to be created, and so comes after what has one.
	Pending []*Group
	// Warnings name what was read but has no effect, or not the likely one.
	Warnings []error

	catalog *catalog
	groups  map[groupKey]*declaration
}

// Load converts typed objects. It is short for [Input.Add] and [Input.Load].
func Load(objects ...metav1.Object) (*Cluster, error) {
	var in Input
	if err := in.Add(objects...); err != nil {
		return nil, err
	}
	return in.Load()
}

// Load converts the objects gathered so far. An object that cannot be used is an
// error, which wraps a [snapshot.Error]; a constraint that cannot be judged is
// not, and fails only the group that has it.
func (in *Input) Load() (*Cluster, error) {
	objects, err := distinct(in.objects)
	if err != nil {
		return nil, err
	}
	l := newLoader(newCatalog())
	l.warn(in.warnings...)
	// Each pass reads what those before it have gathered.
	for _, pass := range []func(*findings){
		l.survey, l.countReplicas, l.surveyDevices, l.catalog.add, l.addNode,
		l.addBudget, l.addSlice, l.addDeviceClass, l.addClaim, l.declare, l.addPod, l.expand,
	} {
		var f findings
		for _, o := range objects {
			f = findings{source: o}
			pass(&f)
			if f.err != nil {
				return nil, f.err
			}
			l.warn(f.warnings...)
		}
	}
	if err := l.labelTiers(); err != nil {
		return nil, err
	}
	if err := l.formGroups(); err != nil {
		return nil, err
	}
	if l.Snapshot, err = l.snapshot(); err != nil {
		return nil, err
	}
	return l.Cluster, nil
}

// Pod converts one more pod, to keep c.Snapshot up to date, with the classes,
// volumes, claims and groups that were loaded. It returns false for a pod that has
// finished. A member of a group that has roles or segments is an
// [snapshot.ErrUnsupported] error, since its place depends on the other members.
func (c *Cluster) Pod(pod *corev1.Pod) (converted snapshot.Pod, live bool, err error) {
	if pod == nil {
		return converted, false, errNil("Pod")
	}
	if isFinished(pod) {
		return converted, false, nil
	}
	pod = pod.DeepCopy()
	pod.Namespace = cmp.Or(pod.Namespace, metav1.NamespaceDefault)
	source := &object{value: pod, gvk: kindOf(pod)}
	converter := podConverter{findings: &findings{source: source}, catalog: cmp.Or(c.catalog, newCatalog()), pod: pod}
	converter.require(pod.Name != "", "metadata.name", "is missing")
	key := groupOf(pod)
	d := c.groups[key]
	if d != nil {
		converter.groupClaims = d.claims
	}
	if converted = converter.convert(); converter.err != nil {
		return snapshot.Pod{}, false, converter.err
	}
	converted.Group = key.modelName()
	if d != nil {
		if d.reshaped {
			return snapshot.Pod{}, false, source.errorf(snapshot.ErrUnsupported, "", "must be loaded with the rest of group %q", key.name)
		}
		d.enrol(&converted, converted.Group, d.minCount)
	}
	return converted, true, nil
}

// An identity tells objects apart, whatever their API version.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (o *object) identity() identity {
	return identity{o.gvk.GroupKind(), o.value.GetNamespace(), o.value.GetName()}
}

func (o *object) equals(other *object) bool {
	var u unpacker
	if pod := u.pod(o); pod != nil {
		return reflect.DeepEqual(pod, u.pod(other))
	}
	return reflect.DeepEqual(o.value, other.value)
}

// distinct names the objects that have only a generateName, drops exact repeats
// and sorts the rest, so that nothing after it depends on the order of input.
func distinct(objects []*object) ([]*object, error) {
	seen, kept := make(map[identity]*object, len(objects)), make([]*object, 0, len(objects))
	for _, o := range objects {
		switch first := seen[o.identity()]; {
		case o.value.GetName() == "":
		case first == nil:
			seen[o.identity()], kept = o, append(kept, o)
		case !first.equals(o):
			return nil, o.errorf(snapshot.ErrInvalid, "metadata.name", "is also that of another %s in %s", o.gvk.Kind, cmp.Or(first.file, "the input"))
		}
	}
	generated := map[string]int{}
	for _, o := range objects {
		if prefix := o.value.GetGenerateName(); o.value.GetName() == "" {
			for o.value.GetName() == "" || seen[o.identity()] != nil {
				generated[prefix]++
				o.value.SetName(prefix + strconv.Itoa(generated[prefix]))
			}
			seen[o.identity()], kept = o, append(kept, o)
		}
	}
	slices.SortFunc(kept, (*object).compare)
	return kept, nil
}

func (o *object) compare(other *object) int {
	if order := cmp.Or(strings.Compare(o.value.GetNamespace(), other.value.GetNamespace()), strings.Compare(o.value.GetName(), other.value.GetName())); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(o.gvk.Kind, other.gvk.Kind), strings.Compare(o.gvk.Group, other.gvk.Group))
}

// A loader is a Cluster in the making.
type loader struct {
	*Cluster
	warned map[string]bool

	nodes      []snapshot.Node
	findNode   func(name string) (snapshot.Node, bool)
	pods       []snapshot.Pod // for the snapshot
	namespaces map[string]map[string]string
	limits     map[string]snapshot.Limit
	additions  []addition

	hierarchies [][]string // the levels of each Kueue Topology
	hyperNodes  []*object
	tiers       []tier

	owners   map[owner]bool   // those that have pods, or a controller of pods
	jobGroup map[owner]string // the PodGroup that a Job already has
	podNames map[owner]bool
	expanded expansion

	unpacker unpacker
	pattern  pattern
	previous *member // the last to be converted
}

func newLoader(c *catalog) *loader {
	l := &loader{
		Cluster:    &Cluster{catalog: c, groups: map[groupKey]*declaration{}},
		warned:     map[string]bool{},
		namespaces: map[string]map[string]string{},
		limits:     map[string]snapshot.Limit{},
		owners:     map[owner]bool{},
		jobGroup:   map[owner]string{},
		podNames:   map[owner]bool{},
	}
	l.findNode = l.loadedNode
	return l
}

func (l *loader) loadedNode(name string) (snapshot.Node, bool) {
	if i, found := l.nodeIndex(name); found {
		return l.nodes[i], true
	}
	return snapshot.Node{}, false
}

// warn drops repeats, of which a template makes one for each pod.
func (l *loader) warn(warnings ...error) {
	for _, warning := range warnings {
		if text := warning.Error(); !l.warned[text] {
			l.warned[text] = true
			l.Warnings = append(l.Warnings, warning)
		}
	}
}

// survey notes what later passes must know of all objects.
func (l *loader) survey(f *findings) {
	value := f.source.value
	if namespace := value.GetNamespace(); namespace != "" && l.namespaces[namespace] == nil {
		l.namespaces[namespace] = map[string]string{}
	}
	l.noteOwners(f.source)
	switch value := value.(type) {
	case *corev1.Namespace:
		l.namespaces[value.Name] = value.Labels
	case *kueueTopology:
		l.addHierarchy(f, value)
	case *hyperNode:
		l.hyperNodes = append(l.hyperNodes, f.source)
	}
	if !f.source.ownsItsConstraints() {
		for _, path := range f.source.unknown {
			f.warnf(path, "unknown field, which has no effect")
		}
	}
}

// ownsItsConstraints reports whether an unknown field in o can be laid at the
// door of one group.
func (o *object) ownsItsConstraints() bool {
	switch value := o.value.(type) {
	case *corev1.Pod:
		return value.Spec.NodeName == ""
	case *packedPod:
		return value.nodeName == ""
	case *PodGroup, *volcanoGroup, *job:
		return true
	}
	return o.gvk.Group == "apps" || o.gvk.Group == resourcev1.GroupName
}

func (l *loader) addNode(f *findings) {
	if node, ok := f.source.value.(*corev1.Node); ok {
		converted := f.node(node)
		l.nodes = append(l.nodes, converted)
		l.catalog.countResources(converted, +1)
	}
}

// An addition is a fact that goes into the snapshot once there is one.
type addition struct {
	source *object
	fact   fact
}

func (l *loader) later(source *object, f fact) {
	l.additions = append(l.additions, addition{source, f})
}

func (l *loader) snapshot() (*snapshot.Snapshot, error) {
	snap, err := snapshot.New(l.nodes, l.pods)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(l.namespaces)) {
		snap.SetNamespace(name, newNamespace(name, l.namespaces[name]).labels)
	}
	for _, name := range slices.Sorted(maps.Keys(l.limits)) {
		if err := snap.SetLimit(name, l.limits[name]); err != nil {
			return nil, err
		}
	}
	for _, addition := range l.additions {
		if err := record(snap, addition.fact); err != nil {
			return nil, addition.source.errorf(snapshot.ErrInvalid, "", "%v", err)
		}
	}
	return snap, nil
}
