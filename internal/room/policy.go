package room

import (
	"math"
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Policy says which running pods may give way, and at what cost. It gives each pod a
// rank, and a tier is all the pods up to some rank. One Policy serves one search.
type Policy interface {
	// Begin is called first, with the snapshot that the other calls are about.
	Begin(snap *snapshot.Snapshot) Terms
	Rank(pod *snapshot.Pod) int64
	// Select appends the pods of a node whose rank is at most a ceiling, in the ledger's
	// order. It is called for every node in every tier, so it should not read the pods.
	Select(pods []BoundPod, slot ledger.Slot, ceiling int64) []BoundPod
	// Price sets the policy's terms of a unit's Cost and charges it to any totals, or
	// reports that the unit must stay.
	Price(u *Unit) bool
}

// A BoundPod is the ledger's entry for a pod on a node.
type BoundPod = ledger.BoundPod[snapshot.Pod]

// Terms are what a policy says of the snapshot as a whole.
type Terms struct {
	// Ceilings has the highest rank of each tier, in rising order.
	Ceilings []int64
	// MaxRank is the rank above which every pod stays. No ceiling is higher.
	MaxRank int64
	// RankName is what a trace calls a rank.
	RankName string
	// MinSecondary is the least that one pod adds to the Secondary term of a Cost.
	MinSecondary int64
	// Custom is set if units have a Custom term.
	Custom bool
	// Totals is set if units are charged to any.
	Totals bool
	// MaxViolations is the most by which victims may exceed the totals, all together. To make
	// only some totals hard, count those in multiples of a number that is more than this.
	MaxViolations int64
	// ExplainRefusal asks what a group that is refused would still lack.
	ExplainRefusal bool
	// Condition, if not nil, is what the victims must meet as a whole. It needs Totals to be set.
	Condition Condition
}

// AnyViolations is the MaxViolations under which every total is soft.
const AnyViolations = math.MaxInt64

// A Total caps what victims take from it together, as a disruption budget caps their
// number. The excess is a term of a [Cost], so all the charges must sum to less than 2^50.
type Total struct {
	Allowed int

	taken int // by the draft
	// price is what each amount that it allows adds to one term of a weight.
	price int64
	term  int
}

// A tier is the units whose rank is at most its ceiling. Tier 0 is empty, and tier i
// has the i-th of the policy's ceilings.
type tier struct {
	index   int
	ceiling int64
}

func (t *Terms) tier(index int) tier {
	if index == 0 {
		return tier{0, math.MinInt64}
	}
	return tier{index, t.Ceilings[index-1]}
}

// tierOf returns the lowest tier that has a rank.
func (t *Terms) tierOf(rank int64) int {
	i, _ := slices.BinarySearch(t.Ceilings, rank)
	return i + 1
}

// allow reports whether victims of some cost, or within some bound, could be taken.
func (t *Terms) allow(c Cost) bool { return c.possible() && c[Violations] <= t.MaxViolations }
