package problem

import (
	"slices"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/arena"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// Stocks counts each kind of device that the shapes take as if it were a resource. A node
// that is short of one cannot serve them. The zero value has none.
type Stocks struct {
	All []Stock

	census *allocate.Census
	snap   *snapshot.Snapshot
	// visited is the node of the census. The rest keeps its answers, which are asked for in every tier.
	visited ledger.Slot
	slack   map[ledger.Slot][]int64
	held    map[*snapshot.Pod][]int64
	amounts arena.Arena[int64]
}

// A Stock is a kind of device, or a resource that such devices serve on the nodes which have none.
type Stock struct {
	// Requests has, by shape, the least that one pod takes.
	Requests []int64

	kind   int
	backed *ledger.Resource // or nil
}

// Stocks returns those of p.
func (p *Problem) Stocks() Stocks {
	d := p.Devices
	if d == nil {
		return Stocks{}
	}
	s := Stocks{census: d.NewCensus(), snap: p.snap, visited: ledger.NoSlot, slack: map[ledger.Slot][]int64{}, held: map[*snapshot.Pod][]int64{}}
	if s.census == nil {
		return s
	}
	for shape := range d.shapes {
		own := &d.shapes[shape]
		for _, use := range own.uses {
			for _, kind := range s.census.Add(use.Claim) {
				s.add(d, Stock{kind: kind})
			}
		}
		for i, resource := range d.backed {
			if claim := own.extended[1<<i]; claim != nil {
				s.add(d, Stock{kind: s.census.Add(claim)[0], backed: resource})
			}
		}
	}
	return s
}

// add completes a stock, unless s has it. A claim that pods share is not counted.
func (s *Stocks) add(d *Devices, stock Stock) {
	if slices.ContainsFunc(s.All, func(known Stock) bool { return known.kind == stock.kind && known.backed == stock.backed }) {
		return
	}
	stock.Requests = make([]int64, len(d.shapes))
	for shape, own := range d.shapes {
		if i := slices.Index(d.backed, stock.backed); i >= 0 {
			if claim := own.extended[1<<i]; claim != nil {
				stock.Requests[shape] = min(own.amounts[i], s.census.Takes(claim, stock.kind))
			}
			continue
		}
		for _, use := range own.uses {
			if use.shared == nil {
				stock.Requests[shape] += s.census.Takes(use.Claim, stock.kind)
			}
		}
	}
	s.All = append(s.All, stock)
}

func (s *Stocks) visit(slot ledger.Slot) {
	if s.visited != slot {
		s.visited = slot
		s.census.Visit(slot)
	}
}

func (s Stock) isResource(slot ledger.Slot) bool {
	return s.backed != nil && s.backed.Allocatable(slot) > 0
}

// Slack returns what a node has left of each stock. It must not be modified.
func (s *Stocks) Slack(slot ledger.Slot) []int64 {
	slack, known := s.slack[slot]
	if known || len(s.All) == 0 {
		return slack
	}
	s.visit(slot)
	slack = s.amounts.Take(len(s.All))
	for i, stock := range s.All {
		if stock.isResource(slot) {
			slack[i] = stock.backed.Slack(slot)
		} else {
			slack[i] = s.census.Unused(stock.kind)
		}
	}
	s.slack[slot] = slack
	return slack
}

// Held returns no less of each stock than the end of a pod frees on its node. It must not be modified.
func (s *Stocks) Held(pod *snapshot.Pod, slot ledger.Slot) []int64 {
	held, known := s.held[pod]
	if known || len(s.All) == 0 {
		return held
	}
	held = s.amounts.Take(len(s.All))
	for claim := range s.snap.ClaimsReservedFor(pod.Namespace, pod.Name) {
		s.visit(slot)
		for i := 0; claim.Allocation != nil && i < len(held); i++ {
			held[i] += s.census.Among(claim.Allocation.Devices, s.All[i].kind)
		}
	}
	for i, stock := range s.All {
		if stock.isResource(slot) {
			held[i] = pod.Requests[stock.backed.Name()]
		}
	}
	s.held[pod] = held
	return held
}
