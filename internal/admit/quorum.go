package admit

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
	"github.com/muster/muster/snapshot"
)

// A span is what the pending pods of a group take of something. Any pods that start the group take
// at least least, and hold some that start it with at most most. The two are equal unless the
// quorum can be made up of pods that differ. All is for every pod.
type span struct{ least, most, all int64 }

// spanOf returns the span of a unit, given what one pod takes.
func spanOf(u *problem.Unit, amount func(*snapshot.Pod) int64) (s span) {
	// A part is some equal pods or children, of which each may help towards the quorum.
	type part struct {
		span
		count int
	}
	parts := make([]part, 0, len(u.Lots)+len(u.Runs))
	lightest, heaviest, weight := math.MaxInt, 1, 0
	add := func(each span, count, worth int) {
		s.all = wide.Add(s.all, wide.Mul(each.all, int64(count)))
		if u.Quorum == 0 { // any one will do
			worth = 1
		}
		if worth > 0 {
			parts, weight = append(parts, part{each, count}), weight+count*worth
			lightest, heaviest = min(lightest, worth), max(heaviest, worth)
		}
	}
	for _, lot := range u.Lots {
		each := amount(lot.Pods[0])
		add(span{each, each, each}, len(lot.Pods), 1)
	}
	for _, run := range u.Runs {
		add(spanOf(run[0], amount), len(run), run[0].Weight)
	}
	sum := func(count int, of func(span) int64) (total int64) {
		for _, p := range parts {
			n := min(count, p.count)
			total, count = wide.Add(total, wide.Mul(of(p.span), int64(n))), count-n
		}
		return total
	}
	quorum := max(u.Quorum, 1)
	fewest := (quorum-1)/heaviest + 1
	if weight-lightest < quorum { // it can do without none
		fewest = math.MaxInt
	}
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(a.least, b.least) })
	s.least = sum(fewest, func(s span) int64 { return s.least })
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(b.most, a.most) })
	s.most = sum((quorum-1)/lightest+1, func(s span) int64 { return s.most })
	return s
}
