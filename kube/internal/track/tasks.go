package track

import (
	"maps"
	"reflect"
	"slices"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The kinds of ref that no object has.
const (
	kindPool      = "pool"      // by driver and name
	kindLimit     = "limit"     // of a Topology
	kindEvictions = "evictions" // those assumed in a namespace
	kindGang      = "gang"      // the pods that a workload has made for one
	kindQuota     = "quota"     // an object of any kind of quota
	kindQueue     = "queue"     // of the model
	kindFlavor    = "flavor"
)

// A relation pairs keys with sets of values, and keeps no empty set.
type relation[K, V comparable] map[K]map[V]struct{}

func (r relation[K, V]) add(key K, value V) {
	if r[key] == nil {
		r[key] = map[V]struct{}{}
	}
	r[key][value] = struct{}{}
}

func (r relation[K, V]) remove(key K, value V) {
	delete(r[key], value)
	if len(r[key]) == 0 {
		delete(r, key)
	}
}

// A stage is a sort of conversion. Each reads only what earlier ones have made,
// so one pass over them brings everything up to date.
type stage int

const (
	stageTable  stage = iota // all the objects of a kind that has few
	stageObject              // one that depends on no other
	stageQuota
	stageVolume
	stageAttachment
	stagePool
	stageClasses
	stageClaim
	stagePod
	stageBudget
	stageTree
	stageForest
	stages
)

// A task is one conversion: the least that is done again when something changes.
type task struct {
	stage
	object.Ref
}

// A taskGraph says which tasks a change calls for, as a build system does: each
// task is noted with what it read and the entries that it wrote, and is done again
// when something that it read is touched.
type taskGraph struct {
	due     relation[stage, object.Ref]
	done    map[task]trace
	readers relation[object.Ref, task]

	written map[object.Ref]convert.Entry // what the snapshot holds
	// staged is what it is to hold instead, and nil for what is to go.
	staged map[object.Ref]convert.Entry
}

type trace struct{ read, outputs []object.Ref }

func newTaskGraph() *taskGraph {
	return &taskGraph{
		due: relation[stage, object.Ref]{}, done: map[task]trace{}, readers: relation[object.Ref, task]{},
		written: map[object.Ref]convert.Entry{}, staged: map[object.Ref]convert.Entry{},
	}
}

// touch makes the readers of r due.
func (a *taskGraph) touch(r object.Ref) {
	for t := range a.readers[r] {
		a.due.add(t.stage, t.Ref)
	}
}

// begin returns the tasks of a stage that are due, in order, and withdraws what
// they read and wrote. All go at once, since an entry may pass from one to another.
func (a *taskGraph) begin(s stage) []object.Ref {
	due := slices.SortedFunc(maps.Keys(a.due[s]), object.Ref.Compare)
	delete(a.due, s)
	for _, r := range due {
		t := task{s, r}
		for _, read := range a.done[t].read {
			a.readers.remove(read, t)
		}
		for _, outputs := range a.done[t].outputs {
			a.staged[outputs] = nil
		}
		delete(a.done, t)
	}
	return due
}

func (a *taskGraph) finish(t task, tr trace) {
	for _, read := range tr.read {
		a.readers.add(read, t)
	}
	if len(tr.read)+len(tr.outputs) > 0 {
		a.done[t] = tr
	}
}

// latest returns an entry as it will be written, or nil.
func (a *taskGraph) latest(r object.Ref) convert.Entry {
	if f, staged := a.staged[r]; staged {
		return f
	}
	return a.written[r]
}

// write brings snap up to date. It leaves alone what has not changed, since a
// queue takes any write for a reason to try its groups again.
func (a *taskGraph) write(snap *snapshot.Snapshot) (faults []error) {
	for _, r := range slices.SortedFunc(maps.Keys(a.staged), object.Ref.Compare) {
		f, old := a.staged[r], a.written[r]
		if reflect.DeepEqual(f, old) {
			continue
		}
		if f != nil {
			err := convert.Record(snap, f)
			if pod, isPod := f.(snapshot.Pod); isPod && err != nil {
				faults = append(faults, err)
				pod.Constraints = nil // it takes room, whatever is wrong with its rules
				err = convert.Record(snap, pod)
			}
			if err == nil {
				a.written[r] = f
				continue
			}
			faults = append(faults, err)
		}
		convert.Erase(snap, old)
		delete(a.written, r)
	}
	a.staged = map[object.Ref]convert.Entry{} // clear would keep the room of the first, largest batch
	return faults
}
