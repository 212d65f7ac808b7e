package kinds

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A Loader holds what the objects that have been converted so far add up to.
type Loader struct {
	Catalog   *convert.Catalog
	Groups    *group.Builder
	expansion *group.Expansion

	nodes       []snapshot.Node // in order of name
	namespaces  map[string]map[string]string
	Hierarchies [][]string // the levels of each Kueue Topology
	Limits      map[string]snapshot.Limit
	additions   []addition
	network     network

	Pending  []*group.Pending // in queue order, once all is loaded
	Warnings []error
	warned   map[string]bool
}

// NewLoader returns one that files objects in c, and converts pods with it.
func NewLoader(c *convert.Catalog) *Loader {
	return &Loader{
		Catalog: c, Groups: group.NewBuilder(c), expansion: group.NewExpansion(),
		namespaces: map[string]map[string]string{}, Limits: map[string]snapshot.Limit{}, warned: map[string]bool{},
	}
}

// Load converts all the objects of an input, which must be distinct and in order, and
// stops at the first that cannot be used.
func (l *Loader) Load(objects []*object.Object) (*snapshot.Snapshot, error) {
	var staged [stages][]*object.Object
	for _, o := range objects {
		stage := Find(o.GVK.GroupKind()).Stage
		staged[stage] = append(staged[stage], o)
		l.prescan(o, stage)
	}
	for _, objects := range staged {
		if err := l.convertStage(objects); err != nil {
			return nil, err
		}
	}
	if err := l.expansion.Expand(l.Groups, l.check); err != nil {
		return nil, err
	}
	l.expansion = nil // it has the name of every pod
	if err := l.network.labelTiers(l.nodes); err != nil {
		return nil, err
	}
	as := group.Assembler{Hierarchies: l.Hierarchies, FindNode: l.findNode, Pending: l.Pending}
	if err := as.AssembleAll(l.Groups); err != nil {
		return nil, err
	}
	l.Pending = as.Pending
	l.Warn(as.Warnings...)
	return l.snapshot(as.Pods)
}

// prescan notes what must be known of all objects before any is converted.
func (l *Loader) prescan(o *object.Object, stage Stage) {
	if namespace := o.Value.GetNamespace(); namespace != "" {
		l.namespaces[namespace] = nil
	}
	l.expansion.NoteOwners(o)
	// In the others, an unknown field fails the groups that lead to it.
	if stage < GroupStage && o.GVK.Group != resourcev1.GroupName || isBoundPod(o) {
		for _, path := range o.Unknown {
			l.Warn(o.Errorf(snapshot.ErrUnsupported, path, "unknown field, which has no effect"))
		}
	}
}

func (l *Loader) convertStage(objects []*object.Object) error {
	for step, more := 0, true; more; step++ {
		more = false
		for _, o := range objects {
			steps := Find(o.GVK.GroupKind()).steps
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
	for _, step := range Find(f.Source.GVK.GroupKind()).steps {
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
	source *object.Object
	entry  convert.Entry
}

func (l *Loader) addEntry(source *object.Object, f convert.Entry) {
	l.additions = append(l.additions, addition{source, f})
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
		if err := convert.Record(snap, addition.entry); err != nil {
			return nil, addition.source.Errorf(snapshot.ErrInvalid, "", "%v", err)
		}
	}
	return snap, nil
}
