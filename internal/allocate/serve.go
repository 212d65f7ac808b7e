package allocate

import (
	"cmp"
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
	for _, jobs := range a.components(wants) {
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
	answer, taste := budget.Yes, &taste{preference: a.options.Preference}
	var done []job
	for _, jobs := range a.components(wants) {
		switch a.assign(jobs, taste, nil) {
		case budget.Yes:
			done = append(done, a.refine(jobs, taste)...)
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
	return a.allocations(len(wants), done), budget.Yes
}

// A rival is something that jobs compete for: a node's own devices if pool is nil,
// and otherwise a cell or a device that is in none.
type rival struct {
	pool        *stock
	cell, index int
}

// components divides the wants into jobs, and groups those that compete for
// something. Each group is in order of want.
func (a *Allocator) components(wants []Want) [][]job {
	jobs := make([]job, 0, len(wants))
	for i, w := range wants {
		at := a.siteOf(w.Nodes)
		for _, m := range w.Claim.members {
			jobs = append(jobs, job{want: i, claim: w.Claim, member: m, site: at})
		}
	}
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
func (a *Allocator) assign(jobs []job, t *taste, shun func(ref) bool) budget.Answer {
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
	if s.prefer(t); s.attempt(0, a.meter) < 0 {
		s.undo(0)
		s.taste = nil
		if answer := a.fallBack(shun == nil); answer != budget.Yes {
			return answer
		}
		found := s.proof()
		s.undo(0)
		s.prefer(t)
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
	if s.undo(0); !whole {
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
	next := s.numbers.take(len(s.demands)) // where to look for each demand's next instance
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

// A grant is a pick by the numbers of its claim.
type grant struct {
	ref
	request, option int
}

func (a *Allocator) allocations(wants int, jobs []job) []snapshot.Allocation {
	slices.SortStableFunc(jobs, func(x, y job) int { return cmp.Compare(x.want, y.want) })
	allocations := make([]snapshot.Allocation, wants)
	pins := map[*site]snapshot.NodeTerms{}
	var grants []grant
	for len(jobs) > 0 {
		first := jobs[0]
		for grants = grants[:0]; len(jobs) > 0 && jobs[0].want == first.want; jobs = jobs[1:] {
			for _, k := range jobs[0].picks {
				grants = append(grants, grant{k.ref, jobs[0].origins[k.position], jobs[0].option(int(k.position), int(k.option))})
			}
		}
		slices.SortFunc(grants, func(x, y grant) int {
			if x.request != y.request || x.pool == y.pool {
				return cmp.Or(cmp.Compare(x.request, y.request), cmp.Compare(x.index, y.index))
			}
			return x.pool.Compare(y.pool.ID)
		})
		allocation := &allocations[first.want]
		allocation.Devices = make([]snapshot.AllocatedDevice, len(grants))
		for i, g := range grants {
			allocation.Devices[i] = a.allocated(first.claim, g)
		}
		allocation.Nodes = a.nodes(grants, first.site, pins)
	}
	return allocations
}

func (a *Allocator) allocated(c *Claim, g grant) snapshot.AllocatedDevice {
	k := c.requests[g.request][g.option]
	d := snapshot.AllocatedDevice{
		Request: c.requestName(g.request, g.option), DeviceID: deviceID(g.pool, g.index),
		AdminAccess: k.admin, Shared: g.pool.Shareable.Has(g.index),
	}
	if !d.Shared {
		return d
	}
	if share, _ := a.share(k, g.pool, g.index); len(share) > 0 {
		d.Consumed = make(snapshot.Quantities, len(share))
		for i, amount := range share {
			d.Consumed[g.pool.Limits[g.pool.Devices[g.index].First+i].Name] = snapshot.Quantity(amount)
		}
	}
	return d
}

// nodes returns where some devices can be used. Pins has the terms that name one
// node, which allocations share.
func (a *Allocator) nodes(grants []grant, at *site, pins map[*site]snapshot.NodeTerms) snapshot.NodeTerms {
	var all snapshot.NodeTerm
	for _, g := range grants {
		z := &g.pool.Zones[g.pool.Devices[g.index].Zone]
		if z.Node != "" || g.pool.Binds.Has(g.index) {
			if pins[at] == nil {
				only := snapshot.Requirement{Key: "metadata.name", Operator: snapshot.In, Values: []string{a.store.Name(at.slot)}}
				pins[at] = snapshot.NodeTerms{{Name: snapshot.Selector{only}}}
			}
			return pins[at]
		}
		all.Labels, all.Name = joined(all.Labels, z.Term.Labels), joined(all.Name, z.Term.Name)
	}
	if len(all.Labels)+len(all.Name) == 0 {
		return nil
	}
	return snapshot.NodeTerms{all}
}

func joined(s, more snapshot.Selector) snapshot.Selector {
	for _, r := range more {
		same := func(own snapshot.Requirement) bool {
			return own.Key == r.Key && own.Operator == r.Operator && slices.Equal(own.Values, r.Values)
		}
		if !slices.ContainsFunc(s, same) {
			s = append(s, r)
		}
	}
	return s
}
