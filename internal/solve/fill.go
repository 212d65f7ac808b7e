package solve

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/problem"
)

// A filler chooses the nodes for the pods of one lot.
type filler struct {
	*state
	rankings *rankings
	*fillScratch
}

// fillScratch is the memory of a filler, kept from one search to the next.
type fillScratch struct {
	nodes  []ledger.Slot
	fits   []fit
	ranked []rankedFit

	scanned heap[entry]
	cursor  cursor[entry]

	spared         ledger.Domains
	sparedRankings rankings
}

// fillLot places up to most pods of a lot in d, each on the best node that takes it.
// With testsTies, the ties between claims are tested at each pod.
func (f *filler) fillLot(lot *problem.Lot, d *domain, most int, testsTies bool) {
	shape := &f.Shapes[lot.Shape]
	if shape.Confined {
		d = d.Only(shape.Among(d))
	}
	if !shape.Indifferent() || shape.Coupled() || f.policy.ScoreNode != nil || f.policy.Roomiest || f.guide != nil || testsTies {
		f.fillRanked(lot, d, most, testsTies)
	} else {
		f.fillTight(lot, d, most)
	}
	if len(f.Source.Topology.Spared) > 0 && f.Root.Size == 1 && f.Placed(f.Root) == 1 && f.guide == nil && !testsTies {
		f.spareDomains(d)
	}
}

// isLarge reports whether d has so much of the cluster that an order of all nodes finds
// its best ones sooner than a scan of d does.
func (f *filler) isLarge(d *domain) bool {
	const leastShare = 16
	return len(d.Nodes())*leastShare >= len(f.Cluster.Nodes())
}

// leastIndexed is the number of nodes below which a scan beats the index of room.
const leastIndexed = 64

// fillTight is fillRanked for the default policy. The tightest node that takes
// a pod is still the tightest afterwards, so it is filled in one step.
func (f *filler) fillTight(lot *problem.Lot, d *domain, most int) {
	for _, found := range f.findFits(lot.Shape, d, most) {
		n := min(int(found.Pods), most)
		f.Put(problem.Step{Lot: lot, Slot: found.Slot, Count: n})
		most -= n
		if most == 0 {
			return
		}
	}
}

// findFits returns, tightest first, some nodes of d that include all that would get one of
// the next most pods of a shape.
func (f *filler) findFits(shape int, d *domain, most int) []fit {
	f.fits = f.fits[:0]
	unsorted, roomiest := d.Nodes(), ledger.Room(math.MaxInt64)
	if len(unsorted) >= leastIndexed && f.isLarge(d) {
		walk, left := f.walk(shape, d, most, most), most
		for left > 0 {
			found, ok := walk.next()
			if !ok {
				break
			}
			f.fits, left = append(f.fits, found), left-int(found.Pods)
		}
		if left <= 0 {
			roomiest = f.Table.Room(f.fits[len(f.fits)-1].Slot)
		}
		unsorted = f.touchedIn(d)
	}
	f.meter.Tick(len(unsorted))
	f.ranked = f.ranked[:0]
	for _, found := range f.Sieve(shape, unsorted, most) {
		found.Pods = int32(f.Confirm(shape, found, most))
		if found.Pods == 0 {
			continue
		}
		if ranked := f.rankFit(found); ranked.room <= roomiest {
			f.ranked = append(f.ranked, ranked)
		}
	}
	slices.SortFunc(f.ranked, tighter)
	f.fits = f.merge(f.fits, f.ranked)
	return f.fits
}

// touchedIn returns the nodes of d that have had a pod, until the next use of f. No index
// knows what they have left.
func (f *filler) touchedIn(d *domain) []ledger.Slot {
	f.nodes = append(f.nodes[:0], f.Touched()...)
	return d.Filter(f.nodes)
}

// A roomWalk yields the untouched nodes of a domain that take a shape, in the order of the
// index of room. It sieves them in batches, so nothing else may call Sieve meanwhile.
type roomWalk struct {
	*filler
	index       ledger.Walk
	domain      *domain
	shape, each int // each is the most pods that are counted on one node
	batch       int
	sieved      []fit
}

// walk starts a walk for some pods, which mostly find their nodes among as many.
func (f *filler) walk(shape int, d *domain, pods, each int) roomWalk {
	index := f.Table.Walk(f.LeastRoom(shape), f.policy.Roomiest)
	return roomWalk{filler: f, index: index, domain: d, shape: shape, each: each, batch: min(pods, problem.SieveSize)}
}

func (w *roomWalk) next() (fit, bool) {
	for {
		for i, found := range w.sieved {
			if w.IsTouched(found.Slot) {
				continue
			}
			found.Pods = int32(w.Confirm(w.shape, found, w.each))
			if found.Pods > 0 {
				w.sieved = w.sieved[i+1:]
				return found, true
			}
		}
		w.nodes, w.sieved = w.index.Append(w.nodes[:0], w.batch), nil
		if len(w.nodes) == 0 {
			return fit{}, false
		}
		w.meter.Tick(len(w.nodes))
		w.sieved, w.batch = w.Sieve(w.shape, w.domain.Filter(w.nodes), w.each), min(2*w.batch, problem.SieveSize)
	}
}

// A rankedFit has what the index of room would order its node by.
type rankedFit struct {
	fit
	room ledger.Room
	name ledger.Ordinal
}

func (f *filler) rankFit(found fit) rankedFit {
	return rankedFit{found, f.room(found.Slot), f.Table.Ordinal(found.Slot)}
}

func tighter(a, b rankedFit) int {
	if a.room != b.room {
		return cmp.Compare(a.room, b.room)
	}
	return cmp.Compare(a.name, b.name)
}

// merge adds others to fits. If both are tightest first, so is the result.
func (f *filler) merge(fits []fit, others []rankedFit) []fit {
	end := len(fits)
	fits = slices.Grow(fits, len(others))[:end+len(others)]
	for i, other := range slices.Backward(others) {
		at := sort.Search(end, func(k int) bool { return tighter(f.rankFit(fits[k]), other) > 0 })
		copy(fits[at+i+1:], fits[at:end])
		fits[at+i], end = other.fit, at
	}
	return fits
}

// room returns the Room that the placement leaves on a node.
func (f *filler) room(slot ledger.Slot) ledger.Room {
	if !f.IsTouched(slot) {
		return f.Table.Room(slot)
	}
	return f.Table.RoomLeft(slot, f.Taken(slot))
}
