package solve

import (
	"context"
	"sync"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/problem"
)

// A trial is the outcome of searching one candidate. It depends only on the
// candidate, the floor and the steps allowed, so any goroutine finds the same.
type trial struct {
	steps  []problem.Step // nil if no placement was found
	proved bool           // that none has more pods

	// The rest is for one that was made ahead of its turn.
	floor    int
	used     int64
	panicked any
}

// trial searches c for a placement of at least floor pods. The placement is empty
// before and after.
func (s *Search) trial(c *candidate, floor int) trial {
	m := s.newModel(c.In(s.Table), nil)
	m.AtMost(m.pods, int64(c.mostPods))
	found, proved := m.maximize(m.pods, int64(floor))
	t := trial{proved: proved, floor: floor}
	if found != nil {
		m.realize(found)
		t.steps = append(t.steps, s.Steps()...)
		s.Undo(0)
	}
	return t
}

// hardSteps is what a search must have taken for others to be worth a goroutine and
// a problem of their own.
const hardSteps = 100_000

// workers search candidates ahead of their turn. Their trials are used only if they
// are what the decision would have got itself, so it is the same on any number of cores.
type workers struct {
	searches []*Search
	ahead    map[*candidate]*trial
}

// startWorkers opens a search for each worker, unless there are devices: an allocator remembers
// its answers, so the steps of one search depend on those before.
func (d *decision) startWorkers() {
	for d.Devices == nil && len(d.workers.searches) < min(d.engine.config.Parallelism, len(d.candidates))-1 {
		worker, err := d.engine.Open(d.snap, d.Prepared(), d.meter)
		if err != nil {
			return // it compiled once, and the decision can do without
		}
		d.workers.searches = append(d.workers.searches, worker)
	}
}

func (w *workers) stop() {
	for _, worker := range w.searches {
		worker.Close()
	}
}

// nextTrial returns the trial of the first of the candidates within the given steps.
// If it has to make it, the workers meanwhile make those of the next ones.
func (d *decision) nextTrial(open []*candidate, steps int64) (t trial) {
	if early := d.workers.ahead[open[0]]; early != nil && early.floor == d.pods+1 && steps <= d.meter.Left() {
		if early.panicked != nil {
			panic(early.panicked) // a hook's, which belongs to the caller's goroutine
		}
		d.meter.Charge(early.used)
		return *early
	}
	ctx, cancel := context.WithCancel(d.meter.Context())
	var working sync.WaitGroup
	defer working.Wait() // no hook is called once the decision has returned, or panicked
	defer cancel()
	early := make([]*trial, min(len(d.workers.searches), len(open)-1))
	for i := range early {
		working.Add(1)
		go func(floor int) {
			defer working.Done()
			early[i] = d.workers.searches[i].trialWithin(budget.New(ctx, steps), open[i+1], floor)
		}(d.pods + 1)
	}
	d.clear()
	d.meter.Within(steps, func() { t = d.trial(open[0], d.pods+1) })
	if t.steps != nil {
		return t // the floor rises, so the others are of no use
	}
	working.Wait()
	d.workers.ahead = map[*candidate]*trial{}
	for i, trial := range early {
		d.workers.ahead[open[i+1]] = trial
	}
	return t
}

// trialWithin is trial for a worker. It returns nil if the context cut it short.
func (s *Search) trialWithin(meter *budget.Meter, c *candidate, floor int) (t *trial) {
	defer func() {
		if value := recover(); value != nil {
			t = &trial{floor: floor, panicked: value}
		}
	}()
	s.meter = meter
	made := s.trial(c, floor)
	made.used = meter.Used()
	if meter.Err() != nil {
		return nil
	}
	return &made
}
