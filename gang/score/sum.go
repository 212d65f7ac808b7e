package score

import (
	"cmp"

	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// Scale is the best score of a policy that is meant to be weighed against others.
// Its worst is zero.
const Scale = 1 << 20

// A Sum adds up the scores of its terms, each times its weight. A term's score is
// cut off at ±1024 times Scale. [Pack] counts as the share of the free accelerators,
// or else CPU, that the placement takes, and [Spread] as the share that it leaves.
type Sum []Term

// A Term is one policy of a Sum. It may score only nodes, or only domains.
type Term struct {
	Weight int32 // zero is one
	Node   interface {
		ScoreNode(pod *snapshot.Pod, before, after Node) int64
	}
	Domain interface {
		ScoreDomain(before, after *topology.Domain) int64
	}
}

// ScoreNode implements gang.NodeScorer.
func (s Sum) ScoreNode(pod *snapshot.Pod, before, after Node) (sum int64) {
	for _, t := range s {
		switch t.Node.(type) {
		case nil:
		case Pack:
			sum = t.add(sum, scaled(after.inner().ShareTaken(before.inner())))
		case Spread:
			sum = t.add(sum, Scale-scaled(after.inner().ShareTaken(before.inner())))
		default:
			sum = t.add(sum, t.Node.ScoreNode(pod, before, after))
		}
	}
	return sum
}

// ScoreDomain implements gang.DomainScorer.
func (s Sum) ScoreDomain(before, after *topology.Domain) (sum int64) {
	for _, t := range s {
		switch t.Domain.(type) {
		case nil:
		case Pack:
			sum = t.add(sum, scaled(inner(after).ShareTaken(inner(before))))
		case Spread:
			sum = t.add(sum, Scale-scaled(inner(after).ShareTaken(inner(before))))
		default:
			sum = t.add(sum, t.Domain.ScoreDomain(before, after))
		}
	}
	return sum
}

func scaled(share float64) int64 { return int64(share * Scale) }

// add stays within ±2^62, so that nothing wraps.
func (t Term) add(sum, score int64) int64 {
	const most, limit = Scale << 10, 1 << 62
	return min(max(sum+int64(cmp.Or(t.Weight, 1))*min(max(score, -most), most), -limit), limit)
}
