package score

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// ByLabel scores nodes and domains, from zero to [Scale], by a figure that the caller
// gives for each value of one node label. A node without a figure scores zero, as
// does every node under the zero value.
//
// It does not tell apart the nodes of one value, so weigh it with [Pack] or
// [Consolidate] in a [Sum]. It never changes: make another when the figures do.
type ByLabel struct {
	key    string
	scores map[string]int64
}

// Cleanest prefers the regions whose electricity emits least. It is given the label
// that names a node's region, and each region's carbon intensity in any one unit. The
// score falls in a line from Scale at no emissions to zero at those of the dirtiest.
func Cleanest(key string, intensity map[string]float64) (ByLabel, error) {
	return byLabel(key, "intensity", intensity, func(share float64) float64 { return 1 - share })
}

// Efficient prefers the nodes that do most with their energy. It is given the label
// that names a node's kind, and each kind's work per joule in any one unit. The score
// is in proportion to that, and is Scale for the best.
func Efficient(key string, workPerJoule map[string]float64) (ByLabel, error) {
	return byLabel(key, "workPerJoule", workPerJoule, func(share float64) float64 { return share })
}

// byLabel scores each value by the merit of its figure's share of the largest.
func byLabel(key, field string, figures map[string]float64, merit func(share float64) float64) (ByLabel, error) {
	if key == "" {
		return ByLabel{}, invalid("scorer", "key", "must name a node label")
	}
	if len(figures) == 0 {
		return ByLabel{}, invalid("scorer", field, "has no figures")
	}
	var largest float64
	for _, value := range slices.Sorted(maps.Keys(figures)) {
		if !isAmount(figures[value]) {
			return ByLabel{}, invalid("scorer", fmt.Sprintf("%s[%q]", field, value), notAnAmount, figures[value])
		}
		largest = max(largest, figures[value])
	}
	b := ByLabel{key, make(map[string]int64, len(figures))}
	for value, figure := range figures {
		b.scores[value] = scaled(merit(figure / cmp.Or(largest, 1)))
	}
	return b, nil
}

// ScoreNode implements gang.NodeScorer.
func (b ByLabel) ScoreNode(_ *snapshot.Pod, before, _ Node) int64 {
	if value, ok := before.Node().Labels[b.key]; ok {
		return b.scores[value]
	}
	return 0
}

// ScoreDomain implements gang.DomainScorer with the mean score of the domain's nodes.
// It visits them unless the label is on the domain's path.
func (b ByLabel) ScoreDomain(before, _ *topology.Domain) int64 {
	var sum int64
	for _, part := range before.Split(b.key) {
		for _, label := range part.Path() {
			if label.Key == b.key {
				sum += b.scores[label.Value] * int64(part.Len())
			}
		}
	}
	return sum / int64(max(before.Len(), 1))
}

// Consolidate keeps idle nodes idle, so that they can be switched off. Any node that
// is at work outranks any that is not, where [Pack] would wake a small node to keep
// the room on a large one. Within each kind the fuller node wins. Its scores run from
// zero to [Scale].
type Consolidate struct {
	// Resource is the one by which a node is full. Empty is CPU.
	Resource string
	// Agents is how many pods a node runs even when it is idle, as those of DaemonSets.
	Agents uint16
}

// ScoreNode implements gang.NodeScorer.
func (c Consolidate) ScoreNode(_ *snapshot.Pod, before, after Node) (score int64) {
	offers, resource := before.Node().Allocatable, cmp.Or(c.Resource, snapshot.CPU)
	// A node with none of the resource has none to waste, and so counts as full.
	left := float64(max(after.Free(resource), 0)) / float64(max(offers[resource], 1))
	score = int64((1 - left) * (Scale/2 - 1))
	if offers[snapshot.Pods]-before.Free(snapshot.Pods) > int64(c.Agents) {
		score += Scale/2 + 1
	}
	return score
}

const notAnAmount = "is %v, and must be finite and not negative"

func isAmount(x float64) bool { return x >= 0 && !math.IsInf(x, 1) }

func invalid(object, field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: object, Field: field, Detail: fmt.Sprintf(format, args...)}
}
