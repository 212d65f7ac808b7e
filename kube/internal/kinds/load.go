package kinds

import (
	"cmp"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// A Loader holds what the objects that have been converted so far add up to.
type Loader struct {
	Catalog   *convert.Catalog
	Groups    *group.Builder
	expansion *group.Expansion
	owners    *owners
	replaced  map[object.Ref]bool // the pods that a rollout deletes
	spared    map[object.Ref]bool // those that it deletes later, which are no victims
	runtimes  map[object.Ref]*object.Object

	nodes       []snapshot.Node // in order of name
	namespaces  map[string]map[string]string
	Hierarchies [][]string // the levels of each Kueue Topology
	Limits      map[string]snapshot.Limit
	additions   []addition
	demand      queues.Demand
	network     network
	sharedNodes map[string]bool // those whose GPUs have become devices

	Growing   bool // that of the input
	Offers    []capacity.Offer
	daemons   daemons
	equipment map[string]*equipment // by node

	Running   group.Running
	KeptNodes []string // those that may not be given up

	Pending  []*group.Pending // in queue order, once all is loaded
	Warnings []error
	warned   map[string]bool
}

// NewLoader returns one that files objects in c, and converts pods with it.
func NewLoader(c *convert.Catalog) *Loader {
	return &Loader{
		Catalog: c, Groups: group.NewBuilder(c), replaced: map[object.Ref]bool{}, spared: map[object.Ref]bool{},
		runtimes: map[object.Ref]*object.Object{}, sharedNodes: map[string]bool{}, equipment: map[string]*equipment{},
		namespaces: map[string]map[string]string{}, Limits: map[string]snapshot.Limit{}, warned: map[string]bool{}, demand: queues.Demand{},
	}
}

// Load converts all the objects of an input, which must be distinct and in order, and
// stops at the first that cannot be used.
func (l *Loader) Load(objects []*object.Object) (*snapshot.Snapshot, error) {
	if err := l.convertAll(objects, func(object.Ref) bool { return false }); err != nil {
		return nil, err
	}
	if err := l.network.labelTiers(l.nodes); err != nil {
		return nil, err
	}
	l.shareGPUs()
	l.keepNodesOfVolumes()
	pods, err := l.assemble()
	if err != nil {
		return nil, err
	}
	l.addQueues()
	snap, err := l.snapshot(pods)
	l.nodes, l.additions = nil, nil
	if err != nil {
		return nil, err
	}
	return snap, l.addDaemons(snap)
}

// Expand converts more workloads, groups and pods with what l has loaded, for a cluster that is
// now as snap has it. It returns a loader that has their groups, and adds their bound pods to snap.
func (l *Loader) Expand(snap *snapshot.Snapshot, objects []*object.Object) (*Loader, error) {
	more := l.derive()
	more.Offers, more.equipment, more.Running, more.KeptNodes = l.Offers, l.equipment, l.Running.Clone(), l.KeptNodes
	for node := range snap.Nodes() {
		more.nodes = append(more.nodes, *node)
	}
	objects = slices.DeleteFunc(objects, func(o *object.Object) bool {
		if Of(o).Stage < GroupStage {
			more.Warn(o.Errorf(snapshot.ErrUnsupported, "kind", "has no effect: it is no workload, group or pod, so load it with the cluster"))
		}
		return Of(o).Stage < GroupStage
	})
	err := more.convertAll(objects, func(pod object.Ref) bool {
		_, exists := snap.Pod(pod.Namespace, pod.Name)
		return exists
	})
	if err != nil {
		return nil, err
	}
	pods, err := more.assemble()
	more.nodes, more.daemons = nil, l.daemons // new nodes pay for the DaemonSets that were loaded
	for _, pod := range pods {
		err = cmp.Or(err, convert.Record(snap, pod))
	}
	return more, err
}

// derive returns a loader without groups, whose workloads see what those of l do.
func (l *Loader) derive() *Loader {
	derived := NewLoader(l.Catalog)
	derived.nodes, derived.Hierarchies, derived.network = slices.Clip(l.nodes), l.Hierarchies, l.network
	derived.runtimes, derived.sharedNodes = l.runtimes, l.sharedNodes
	if quota := l.Groups.Quota; quota != nil {
		derived.ChargeTo(quota.Set)
		derived.Groups.Quota.LabelsOf = quota.LabelsOf
	}
	return derived
}

// SharesGPUs reports whether the GPUs of a node have become devices.
func (l *Loader) SharesGPUs(node string) bool { return l.sharedNodes[node] }

// convertAll takes objects through the stages, and makes the pods of their workloads. Those
// avoid the names of the pods that are among the objects, or that exist elsewhere.
func (l *Loader) convertAll(objects []*object.Object, elsewhere func(pod object.Ref) bool) error {
	l.owners = newOwners()
	l.expansion = group.NewExpansion(func(pod object.Ref) bool {
		o := l.owners.pods[pod]
		return o != nil && !l.replaced[pod] && !l.owners.hasFinished(o) || elsewhere(pod)
	})
	defer func() { l.owners, l.expansion = nil, nil }() // they have the name of every pod
	var staged [stages][]*object.Object
	for _, o := range objects {
		k := Of(o)
		staged[k.Stage] = append(staged[k.Stage], o)
		l.prescan(o, k)
	}
	for _, objects := range staged {
		if err := l.convertStage(objects); err != nil {
			return err
		}
	}
	l.pinPodsOfFragileJobs()
	return l.expansion.Expand(l.Groups, l.check)
}

// assemble forms the pending groups, and returns the pods that are bound or nominated.
func (l *Loader) assemble() ([]snapshot.Pod, error) {
	as := group.Assembler{Hierarchies: l.Hierarchies, FindNode: l.findNode, Catalog: l.Catalog, Pending: l.Pending, Quota: l.Groups.Quota, Demand: l.demand, Running: &l.Running}
	if err := as.AssembleAll(l.Groups); err != nil {
		return nil, err
	}
	for i := 0; i < len(as.Pods) && len(l.spared) > 0; i++ {
		pod := &as.Pods[i]
		pod.NeverEvicted = pod.NeverEvicted || l.spared[object.PodRef(pod.Namespace, pod.Name)]
	}
	l.Pending = as.Pending
	l.Warn(as.Warnings...)
	return as.Pods, nil
}

// prescan notes what must be known of all objects before any is converted.
func (l *Loader) prescan(o *object.Object, k *Kind) {
	if namespace := o.Value.GetNamespace(); namespace != "" {
		l.namespaces[namespace] = nil
	}
	l.owners.note(o, k)
	l.daemons.note(o, k)
	// In the others, an unknown field fails the groups that lead to it.
	_, passesThemOn := o.Value.(*trainingRuntime)
	if k.Stage < GroupStage && !passesThemOn && o.GVK.Group != resourcev1.GroupName || isBoundPod(o) {
		for _, path := range o.Unknown {
			l.Warn(o.Errorf(snapshot.ErrUnsupported, path, "unknown field, which has no effect"))
		}
	}
}

func (l *Loader) convertStage(objects []*object.Object) error {
	for step, more := 0, true; more; step++ {
		more = false
		for _, o := range objects {
			steps := Of(o).steps
			if step >= len(steps) {
				continue
			}
			more = more || step+1 < len(steps)
			if err := l.check(o, func(f *object.Findings) { steps[step](l, f) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Add takes the source of f through all the steps of its kind.
func (l *Loader) Add(f *object.Findings) {
	for _, step := range Of(f.Source).steps {
		step(l, f)
	}
}

// check runs a conversion of o, keeps its warnings and returns its error.
func (l *Loader) check(o *object.Object, conversion func(*object.Findings)) error {
	f := object.Findings{Source: o}
	conversion(&f)
	l.Warn(f.Warnings...)
	return f.Err
}

// Warn drops repeats, of which a template makes one for each pod.
func (l *Loader) Warn(warnings ...error) {
	for _, warning := range warnings {
		if text := warning.Error(); !l.warned[text] {
			l.warned[text] = true
			l.Warnings = append(l.Warnings, warning)
		}
	}
}

// An addition is an entry that goes into the snapshot once there is one.
type addition struct {
	source *object.Object // nil if it stands for no one object
	entry  convert.Entry
}

func (l *Loader) addEntry(source *object.Object, f convert.Entry) {
	l.additions = append(l.additions, addition{source, f})
}

// LastEntry returns the latest that an object has given for the snapshot, or nil.
func (l *Loader) LastEntry() convert.Entry {
	if len(l.additions) == 0 {
		return nil
	}
	return l.additions[len(l.additions)-1].entry
}

func (l *Loader) snapshot(pods []snapshot.Pod) (*snapshot.Snapshot, error) {
	snap, err := snapshot.New(l.nodes, pods)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(l.namespaces)) {
		snap.SetNamespace(name, convert.NewNamespace(name, l.namespaces[name]).Labels)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Limits)) {
		if err := snap.SetLimit(name, l.Limits[name]); err != nil {
			return nil, err
		}
	}
	for _, addition := range l.additions {
		l.noteEquipment(addition.entry)
		if err := convert.Record(snap, addition.entry); err != nil {
			if addition.source == nil {
				return nil, err
			}
			return nil, addition.source.Errorf(snapshot.ErrInvalid, "", "%v", err)
		}
	}
	for _, pod := range slices.SortedFunc(maps.Keys(l.replaced), object.Ref.Compare) {
		snap.Release(pod.Namespace, pod.Name) // for its devices
	}
	return snap, nil
}
