package room

import (
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ilp"
	"github.com/muster/muster/internal/solve"
)

// Past these sizes a node's options are not listed.
const (
	mostOccupants = 10
	mostPatterns  = 256
)

// An option is a pattern that a node holds if some of its occupants go.
type option struct {
	pattern []int
	gone    uint // a bit for each occupant
	// coupled are those among them that are so, and cost is that of the others.
	coupled uint
	cost    Cost
}

func newOption(n *node, pattern []int, gone uint) option {
	o := option{pattern: pattern, gone: gone}
	for rest := gone; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros(rest); n.occupants[i].coupled() {
			o.coupled |= 1 << i
		} else {
			o.cost.add(&n.occupants[i].Cost)
		}
	}
	return o
}

// dominates reports whether a solution that takes other is no worse with o instead.
func (o *option) dominates(other *option) bool {
	for shape, pods := range other.pattern {
		if pods > o.pattern[shape] {
			return false
		}
	}
	return o.coupled&^other.coupled == 0 && !other.cost.less(&o.cost)
}

// addUndominated adds o to options of which none dominates another, so that this still holds.
func addUndominated(options []option, o option) []option {
	for i := range options {
		if options[i].dominates(&o) {
			return options
		}
	}
	return append(slices.DeleteFunc(options, func(old option) bool { return o.dominates(&old) }), o)
}

// An optionLister lists the options of nodes.
type optionLister struct {
	group   *group
	devices *deviceCheck
	meter   *budget.Meter
	short   []int64
}

// list returns the options of n that no other dominates, with at most the given pods of
// each shape. It returns false if there are too many to try.
func (l *optionLister) list(n *node, most []int) (options []option, ok bool) {
	patterns := l.patterns(n, most)
	if patterns == nil {
		return nil, false
	}
	for _, pattern := range slices.Backward(patterns[1:]) { // the first is empty
		var enough []uint
		for gone := range uint(1) << len(n.occupants) {
			l.meter.Spend(1 + len(enough)/2)
			// A mask comes after every mask that is part of it.
			if slices.ContainsFunc(enough, func(less uint) bool { return less&^gone == 0 }) {
				continue
			}
			if !l.meter.Spent() && l.holds(n, pattern, gone) {
				enough = append(enough, gone)
				options = addUndominated(options, newOption(n, pattern, gone))
				l.meter.Spend(4 * len(options))
			}
		}
	}
	return options, true
}

// patterns returns those that n might hold with all its occupants gone, each after any
// that is part of it, or nil if they or the occupants are too many.
func (l *optionLister) patterns(n *node, most []int) [][]int {
	if len(n.occupants) > mostOccupants {
		return nil
	}
	patterns := [][]int{make([]int, len(most))}
	for shape := range most {
		for _, base := range patterns {
			for pods := 1; pods <= min(most[shape], n.most[shape]); pods++ {
				pattern := slices.Clone(base)
				pattern[shape] = pods
				if !l.holds(n, pattern, 1<<len(n.occupants)-1) {
					break
				}
				if len(patterns) == mostPatterns {
					return nil
				}
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// holds reports whether n holds a pattern once the occupants of a mask are gone.
func (l *optionLister) holds(n *node, pattern []int, gone uint) bool {
	l.short = l.group.appendShortfall(l.short[:0], n, pattern)
	l.meter.Spend(4 + len(l.short)*(len(pattern)+len(n.occupants))/2)
	isGone := func(i int) bool { return gone>>i&1 == 1 }
	for i := range n.occupants {
		if o := &n.occupants[i]; isGone(i) {
			for r, amount := range o.frees {
				l.short[r] = max(l.short[r], 0) - amount
			}
		} else if o.blocksAny(pattern) {
			return false
		}
	}
	if slices.Max(l.short) > 0 {
		return false
	}
	if l.group.Volumes != nil {
		l.meter.Spend(volumeSteps * (1 + len(n.occupants)))
		if !l.group.volumesFit(n, pattern, isGone) {
			return false
		}
	}
	return l.group.Devices == nil || l.devices.fit(n, pattern, isGone)
}

// addOptions says that a node takes one of its options. That makes the linear relaxation
// as tight as the node allows.
func (p *program) addOptions(n *node, vars solve.OutlineNode, options []option) {
	taken := make([]ilp.Var, len(options))
	for i := range taken {
		taken[i] = p.Amount(1)
	}
	p.AtMost(ilp.Sum(taken...), 1)
	for shape, pods := range vars.Pods {
		for i, o := range options {
			if len(pods) > 0 && o.pattern[shape] > 0 {
				pods = pods.Plus(-int64(o.pattern[shape]), taken[i])
			}
		}
		p.AtMost(pods, 0)
	}
	for bit, occupant := range n.occupants {
		var needed ilp.Expr
		for i, o := range options {
			if o.gone>>bit&1 == 1 {
				needed = needed.Plus(1, taken[i])
			}
		}
		if occupant.coupled() {
			p.AtMost(append(needed, p.gone[occupant.Unit].Times(-1)...), 0)
		} else {
			p.gone[occupant.Unit] = needed
		}
	}
}

// addResources has a row for each resource of a node whose options are too many.
func (p *program) addResources(n *node, vars solve.OutlineNode) {
	for _, o := range n.occupants {
		if !o.coupled() {
			p.gone[o.Unit] = ilp.Sum(p.Amount(1))
		}
		for _, shape := range o.blocks {
			p.AtMost(slices.Concat(vars.Pods[shape], p.gone[o.Unit].Times(-int64(vars.Most[shape]))), 0)
		}
	}
	for r, slack := range n.slack {
		var row ilp.Expr
		for shape, pods := range vars.Pods {
			row = append(row, pods.Times(p.group.requests[shape][r])...)
		}
		for _, o := range n.occupants {
			row = append(row, p.gone[o.Unit].Times(-o.frees[r])...)
		}
		p.AtMost(row, max(slack, 0)) // an overcommitted node may stay so if it gets no pod
	}
}
