package gang

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/topology"
)

// explainAbsence is for a group that has no pod to place.
func explainAbsence(p *problem.Problem) (Verdict, Explanation) {
	a := p.Absence
	e := Explanation{Group: cmp.Or(a.Group, p.Source.Name), Need: a.Need, Have: a.Have, Counts: Noun(cmp.Or(a.Counts, problem.Pods))}
	if a.Gated != nil {
		e.Pod, e.Alike = a.Gated.Name, 1
	}
	e.Message = absenceSentence(e, a.Gated, p.Source.Name)
	if a.Need == 0 && a.Gated == nil {
		return Scheduled, e
	}
	return Waiting, e
}

// explainFloor is for a group whose MinResources the cluster does not have.
func explainFloor(p *problem.Problem) Explanation {
	e := standing(p, p.Root, p.Cluster)
	for _, short := range p.Shortfalls {
		e.Shortages = append(e.Shortages, Shortage(short))
	}
	e.Message = floorSentence(e.Shortages)
	return e
}

func explainPlacement(p *problem.Problem, outcome solve.Outcome) Explanation {
	e := standing(p, p.Root, narrowed(p, outcome.Domain))
	e.Message = placementSentence(p.Placed(p.Root), p.Root.Size, e.Domain, outcome.Proved)
	return e
}

// narrowed returns the narrowest part of d, down to the level that the group
// prefers, that has all of the placement.
func narrowed(p *problem.Problem, d *ledger.Domain) *ledger.Domain {
	for _, key := range p.Root.Preferred {
		part := d.Around(p.First(p.Root), key)
		if part == nil || slices.ContainsFunc(p.Steps(), func(step problem.Step) bool { return !part.Contains(step.Slot) }) {
			break
		}
		d = part
	}
	return d
}

// standing describes how far the placement has brought u.
func standing(p *problem.Problem, u *problem.Unit, d *ledger.Domain) Explanation {
	e := Explanation{Group: u.Group, Need: u.Quorum, Have: p.Gained(u), Counts: Noun(u.Counts)}
	if e.Need == 0 { // any pod would do, and a plan has at least one
		e.Need, e.Have, e.Counts = 1, p.Placed(u), Pods
	}
	if d != nil {
		e.Domain = (*topology.Domain)(d).Path()
	}
	return e
}

func explainRefusal(search *solve.Search, domains solve.Domains, verdict Verdict, meter *budget.Meter) Explanation {
	if meter.Err() == nil {
		if e := explainShortfall(search, search.Root, domains, meter); meter.Err() == nil {
			if verdict == Undecided {
				e.Message = "the search ran out of steps: " + e.Message
			}
			return e
		}
	}
	// An attempt that was cut short says nothing of what fits.
	search.Undo(0)
	e := standing(search.Problem, search.Root, nil)
	e.Message = "the deadline came before a placement was found"
	if verdict == Unschedulable {
		e.Message = "no placement exists; the deadline came before the reason was found"
	}
	return e
}

// explainShortfall adds the nearest attempt at u to the placement, and says what
// stops it from going further.
func explainShortfall(search *solve.Search, u *problem.Unit, domains solve.Domains, meter *budget.Meter) Explanation {
	nearest, exact := search.NearestAttempt(u, domains)
	e := standing(search.Problem, u, nearest)
	if nearest != nil && len(nearest.Nodes()) > 0 {
		e.Shortages = shortages(search, u, nearest)
		if i := slices.IndexFunc(u.Lots, func(lot *problem.Lot) bool { return search.Left(lot) > 0 }); i >= 0 {
			lot := u.Lots[i]
			e.Alike = search.Left(lot)
			e.Pod, e.Obstacles = lot.Pods[len(lot.Pods)-e.Alike].Name, obstacles(search.Problem, lot, nearest, meter)
		}
		if child := firstUnstarted(search.Problem, u); child != nil && !search.Excluded(u, nearest.Nodes()[0]) {
			within := explainShortfall(search, child, solve.DomainsOf(child, nearest), meter)
			e.Within = &within
		}
	}
	e.Message = shortfall{e, u, domains.Len(), len(search.Cluster.Nodes()), nearest != nil && nearest.Partial(), exact}.sentence()
	return e
}

// firstUnstarted returns a child without pods that would bring u nearer, or nil.
func firstUnstarted(p *problem.Problem, u *problem.Unit) *problem.Unit {
	for _, run := range u.Runs {
		for _, child := range run {
			if p.Placed(child) == 0 && (child.Weight > 0 || u.Quorum == 0) {
				return child
			}
		}
	}
	return nil
}

func shortages(search *solve.Search, u *problem.Unit, d *ledger.Domain) (all []Shortage) {
	for r, resource := range search.Resources {
		if need, free := search.LeastNeed(u, r), d.Free(resource); free < need {
			all = append(all, Shortage{resource.Name(), need, free})
		}
	}
	return all
}

func obstacles(p *problem.Problem, lot *problem.Lot, d *ledger.Domain, meter *budget.Meter) (all []Obstacle) {
	index := map[problem.Reason]int{}
	pod := lot.Pods[len(lot.Pods)-p.Left(lot)].Name
	var last problem.Reason
	var i int
	nodes := p.Shapes[lot.Shape].Among(d)
	if unnamed := len(d.Nodes()) - len(nodes); unnamed > 0 { // node affinity is the first rule
		last = problem.Reason{Rule: problem.RuleNodeAffinity}
		index[last], all = 0, append(all, Obstacle{Rule: RuleNodeAffinity, Nodes: unnamed})
	}
	for _, slot := range nodes {
		if !meter.Tick(16) {
			break
		}
		reason, blocked := p.Obstacle(lot.Shape, slot)
		if p.Excluded(lot.Unit, slot) {
			reason, blocked = problem.Reason{Rule: problem.RuleAntiAffinity, Subject: lot.Unit.Set.Key}, true
		}
		if !blocked {
			continue
		}
		if reason != last { // mostly the same as for the node before
			if _, ok := index[reason]; !ok {
				index[reason], all = len(all), append(all, Obstacle{Rule: Rule(reason.Rule), Subject: p.ReasonFor(pod, lot.Shape, reason).Subject})
			}
			last, i = reason, index[reason]
		}
		all[i].Nodes++
	}
	slices.SortFunc(all, func(a, b Obstacle) int {
		return cmp.Or(b.Nodes-a.Nodes, cmp.Compare(a.Rule, b.Rule), strings.Compare(a.Subject, b.Subject))
	})
	return all
}
