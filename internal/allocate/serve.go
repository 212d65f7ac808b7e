package allocate

import (
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Want is one instance of a claim. Every one of Nodes, of which there is at least
// one, must reach its devices.
type Want struct {
	Claim *Claim
	Nodes []ledger.Slot
}

// A job is one part of a want, with its devices once it has them.
type job struct {
	want  int
	claim *Claim
	*member
	site  *site
	picks []pick
}

// Serves decides all wants jointly. After No, conflict has the indexes of some that
// cannot be served together and that compete with no others, in rising order. It
// is empty after an error.
func (a *Allocator) Serves(wants []Want) (answer budget.Answer, conflict []int) {
	if a.options.Delegate != nil {
		return a.delegatedServes(wants)
	}
	answer = budget.Yes
	for _, jobs := range a.components(a.jobs(wants)) {
		if !a.pose(jobs) {
			break
		}
		found := a.decide(0, 0)
		if found.answer() == budget.No {
			for _, j := range jobs {
				conflict = append(conflict, j.want)
			}
			return budget.No, slices.Compact(conflict)
		}
		if found.proof == nil && a.recall() == nil {
			answer = budget.Unknown // a later component may still prove a No
		}
	}
	if a.err != nil {
		return budget.No, nil
	}
	return answer, nil
}

// Allocate is like Serves, and after Yes has the preferred devices for each want.
// It needs no budget for what Capacity or Serves has shown to fit, on these nodes
// or on others of their Kind.
func (a *Allocator) Allocate(wants []Want) ([]snapshot.Allocation, budget.Answer) {
	if a.options.Delegate != nil {
		return a.delegated(wants)
	}
	if a.err != nil {
		return nil, budget.No
	}
	out := newScribe(wants)
	rest, ok := a.allocateRoutine(wants, out)
	if !ok {
		return nil, budget.No
	}
	var open, done []job
	for _, i := range rest {
		open = appendJobs(open, i, wants[i].Claim, a.siteOf(wants[i].Nodes))
	}
	answer := budget.Yes
	for _, jobs := range a.components(open) {
		switch a.assign(jobs, nil) {
		case budget.Yes:
			done = append(done, a.refine(jobs)...)
		case budget.No:
			return nil, budget.No
		case budget.Unknown:
			answer = budget.Unknown
		}
	}
	if a.err != nil {
		return nil, budget.No
	}
	if answer != budget.Yes {
		return nil, answer
	}
	a.writeJobs(out, wants, done)
	return out.allocations, budget.Yes
}

// A rival is something that jobs compete for: a node's own devices if pool is nil,
// and otherwise a cell or a device that is in none.
type rival struct {
	pool        *stock
	cell, index int
}

// jobs divides wants into their parts.
func (a *Allocator) jobs(wants []Want) []job {
	jobs := make([]job, 0, len(wants))
	for i, w := range wants {
		jobs = appendJobs(jobs, i, w.Claim, a.siteOf(w.Nodes))
	}
	return jobs
}

func appendJobs(jobs []job, want int, claim *Claim, at *site) []job {
	for _, m := range claim.members {
		jobs = append(jobs, job{want: want, claim: claim, member: m, site: at})
	}
	return jobs
}

// components groups the jobs that compete for something, and keeps their order.
func (a *Allocator) components(jobs []job) [][]job {
	linked := inventory.NewPartition(len(jobs))
	firstLike, firstAfter := map[demandID]int{}, map[rival]int{}
	for i, j := range jobs {
		if first, ok := firstLike[demandID{j.part, j.site}]; ok {
			linked.Merge(first, i)
			continue
		}
		firstLike[demandID{j.part, j.site}] = i
		a.rivals(j, func(r rival) {
			if first, ok := firstAfter[r]; ok {
				linked.Merge(first, i)
			} else {
				firstAfter[r] = i
			}
		})
	}
	groups := linked.Groups()
	components, sorted := make([][]job, len(groups)), make([]job, 0, len(jobs))
	for c, group := range groups {
		for _, i := range group {
			sorted = append(sorted, jobs[i])
		}
		components[c] = slices.Clip(sorted[len(sorted)-len(group):])
	}
	return components
}

func (a *Allocator) rivals(j job, compete func(rival)) {
	own := rival{index: j.site.id}
	if j.site.private() {
		compete(own)
		return
	}
	for _, sh := range j.site.shelves {
		for i := range a.candidates(j.requests, sh).All() {
			switch cell := sh.Devices[i].Cell; {
			case sh.Lone.Has(i):
				compete(own)
			case cell != inventory.NoCell:
				compete(rival{sh.stock, cell, 0})
			default:
				compete(rival{sh.stock, cell, i})
			}
		}
	}
}

// pose stages the question whether some jobs can be served.
func (a *Allocator) pose(jobs []job) bool {
	s := a.scene.reset()
	for _, j := range jobs {
		s.demand(j.part, j.site, 1, 0)
	}
	return a.stage(s)
}

// assign gives the jobs their picks, if it answers Yes. A device for which shun is
// true, unless that is nil, is left out.
func (a *Allocator) assign(jobs []job, shun func(ref) bool) budget.Answer {
	s := &a.scene
	if !a.pose(jobs) {
		return budget.No
	}
	if shun != nil {
		s.exclude(shun)
	}
	if s.bound(0) < 0 {
		return budget.No
	}
	if s.prefer(&a.taste); s.attempt(0, a.meter) < 0 {
		s.undo(0)
		s.taste = nil
		if answer := a.fallBack(shun == nil); answer != budget.Yes {
			return answer
		}
		found := s.proof()
		s.undo(0)
		s.prefer(&a.taste)
		a.adopt(found)
		s.polish()
	}
	s.handOut(jobs)
	return budget.Yes
}

// fallBack picks devices without a preference. Unless the scene is whole, with no
// device left out, what is known of other questions does not apply to it.
func (a *Allocator) fallBack(whole bool) budget.Answer {
	s := &a.scene
	if s.attempt(0, a.meter) == 0 {
		return budget.Yes
	}
	if s.undo(0); a.mayNotSearch() {
		return budget.Unknown
	}
	if !whole {
		if rounds, _ := s.solve(0, 0, a.meter); rounds == 0 {
			return budget.Yes
		}
		return budget.Unknown
	}
	found := a.search(outcome{rounds: -1}, 0, 0)
	if found.answer() == budget.Unknown {
		found.proof = a.recall()
	}
	if found.proof != nil {
		a.adopt(found.proof)
	}
	return found.answer()
}

func (s *scene) exclude(shun func(ref) bool) {
	for d := range s.devices {
		if shun(s.ref(d)) {
			for _, l := range s.lanes {
				l.fits.Remove(d)
			}
		}
	}
}

// handOut gives each job an instance of its demand. The first attempt takes better
// options while they last, so earlier wants get those.
func (s *scene) handOut(jobs []job) {
	p := s.proof()
	next := s.numbers.Take(len(s.demands)) // where to look for each demand's next instance
	for i := range jobs {
		id := demandID{jobs[i].part, jobs[i].site}
		d, _ := s.findDemand(id)
		for p.served[next[d]].demandID != id {
			next[d]++
		}
		jobs[i].picks = p.picksOf(int(next[d]))
		next[d]++
	}
}
