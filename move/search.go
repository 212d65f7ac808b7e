package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A search is one call of the package: what may move, and the solvers that say where to.
type search struct {
	// snap is the caller's, and is never written.
	snap    *snapshot.Snapshot
	options Options
	budgets *room.Budgets
	// trees has the root of each running group, by the name of each of its leaves.
	trees map[podName]*snapshot.PodGroup

	// Pods stay that have a priority above the ceiling, or that a pending group needs.
	ceiling int32
	needed  func(*snapshot.Pod) bool

	engine *solve.Engine
	finder *room.Finder
	meter  *budget.Meter
	err    error // the first from a solver that is not about one pod
}

func newSearch(ctx context.Context, snap *snapshot.Snapshot, options Options) (*search, error) {
	if snap == nil {
		return nil, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "snapshot", Detail: "is nil"}
	}
	engine := (*solve.Engine)(gang.New(options.Gang))
	s := &search{
		snap: snap, options: options, budgets: room.NewBudgets(snap), trees: make(map[podName]*snapshot.PodGroup, len(options.Running)),
		ceiling: math.MaxInt32, needed: func(*snapshot.Pod) bool { return false },
		engine: engine, finder: &room.Finder{KeepTerminating: true}, meter: engine.Meter(ctx),
	}
	for _, root := range options.Running {
		if err := s.addTree(root, root, 1); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *search) addTree(root, g *snapshot.PodGroup, depth int) error {
	if g == nil || depth > snapshot.MaxGroupDepth {
		return &snapshot.Error{Code: snapshot.ErrInvalid, Object: "options", Field: "Running", Detail: "has a group that is nil or nested too deep"}
	}
	if len(g.Subgroups) == 0 && g.Name != "" {
		s.trees[podName{root.Namespace, g.Name}] = root
	}
	for _, sub := range g.Subgroups {
		if err := s.addTree(root, sub, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// treeOf returns nil for a pod in no group.
func (s *search) treeOf(pod *snapshot.Pod) *snapshot.PodGroup {
	return s.trees[podName{pod.Namespace, pod.Group}]
}

// pin returns why a pod must stay, or "".
func (s *search) pin(pod *snapshot.Pod) string {
	if s.options.Pinner != nil {
		if reason := s.options.Pinner.Pins(pod); reason != "" {
			return reason
		}
	}
	switch {
	case pod.NeverEvicted:
		return "it is never evicted"
	case pod.Terminating:
		return "it is terminating"
	case pod.Priority > s.ceiling:
		return "its priority is higher than the group's"
	case s.needed(pod):
		return "the group needs it"
	case pod.Group != "" && s.treeOf(pod) == nil:
		return "the rules of its group are not known"
	}
	for _, constraint := range constraintsOf(pod).Unsupported {
		if !slices.Contains(s.options.Gang.Enforced, constraint) {
			return fmt.Sprintf("its constraint %q is not supported", constraint)
		}
	}
	return ""
}

// stopped reports whether a solver has failed or the context has ended.
func (s *search) stopped() bool { return s.err != nil || s.meter.Err() != nil }

// fail notes an error, unless it only says that some pods cannot be placed as they are, such as
// members of a group whose others run in two domains.
func (s *search) fail(err error) {
	if !errors.Is(err, snapshot.ErrInvalid) {
		s.err = cmp.Or(s.err, err)
	}
}

// An opener is the engine's Open or OpenUnordered.
type opener func(*snapshot.Snapshot, *solve.Prepared, *budget.Meter) (*solve.Search, error)

// with calls use with a group compiled on a snapshot, if it has a pod to place.
func (s *search) with(open opener, snap *snapshot.Snapshot, group *solve.Prepared, use func(*solve.Search)) {
	if s.stopped() || group == nil {
		return
	}
	compiled, err := open(snap, group, s.meter)
	if err != nil {
		s.fail(err)
		return
	}
	if compiled.Root != nil && s.meter.Err() == nil {
		use(compiled)
		s.err = cmp.Or(s.err, compiled.Devices.Failure())
	}
	compiled.Close()
}

// solver returns one that has a share of the steps that are left. Its work must be charged to the meter.
func (s *search) solver(share int64) *gang.Solver {
	options := s.options.Gang
	options.Budget = cmp.Or(s.meter.Left()/share, -1)
	return gang.New(options)
}

// conclude completes a result.
func (s *search) conclude(r Result) (Result, error) {
	if s.meter.Cancelled() {
		return Result{}, s.meter.Err()
	}
	if s.err != nil {
		return Result{}, s.err
	}
	r.Least = r.Verdict == gang.Scheduled && r.Cost == r.LowerBound
	r.Interrupted, r.Steps = s.meter.Err() != nil, s.meter.Used()
	return r, nil
}
