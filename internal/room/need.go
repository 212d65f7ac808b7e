package room

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/wide"
)

// A need is some pods of one size, for which one estimate finds room.
type need struct {
	size, pods int
	// step, if not zero, is the number of pods in a segment, which keeps to one domain of the keys.
	step int
	keys []string
}

func (n need) alike(other need) bool {
	return n.size == other.size && n.step == other.step && slices.Equal(n.keys, other.keys)
}

// findNeeds lists needs that every solution meets, so that the estimate for each is a bound.
func (g *group) findNeeds() {
	g.addSegmentNeeds(g.Root, 1, nil)
	for _, demand := range g.Root.Demand {
		whole := need{size: demand.Shape, pods: g.needed(demand)}
		implied := func(n need) bool { return n.size == whole.size && n.pods >= whole.pods }
		if whole.pods > 0 && (len(g.Spreads) > 0 || !slices.ContainsFunc(g.needs, implied)) {
			g.needs = append(g.needs, whole)
		}
	}
	if len(g.Root.Demand) < 2 {
		return
	}
	byColumn := map[int][]problem.Demand{}
	for _, demand := range g.Root.Demand {
		r := g.scarcest(demand.Shape)
		byColumn[r] = append(byColumn[r], demand)
	}
	for r := range g.width {
		if len(byColumn[r]) > 1 {
			g.addPool(r, byColumn[r])
		}
	}
}

// addSegmentNeeds adds those of some copies of a unit, each of which keeps to a domain of the keys.
func (g *group) addSegmentNeeds(u *problem.Unit, copies int, keys []string) {
	for _, lot := range u.Lots {
		if step := len(lot.Pods) - (u.Size - u.Quorum); step > 1 && len(keys) > 0 {
			n := need{lot.Shape, copies * step, step, keys}
			if i := slices.IndexFunc(g.needs, n.alike); i >= 0 {
				g.needs[i].pods += n.pods
			} else {
				g.needs = append(g.needs, n)
			}
		}
	}
	spare := -u.Quorum // the weight that it can do without
	for _, run := range u.Runs {
		spare += len(run) * run[0].Weight
	}
	for _, run := range u.Runs {
		if like := run[0]; like.Weight > 0 && len(run) > spare/like.Weight {
			own := keys
			if len(like.Required) > 0 {
				own = like.Required
			}
			g.addSegmentNeeds(like, copies*(len(run)-spare/like.Weight), own)
		}
	}
}

// Past these numbers of portions, for one pod and for all, a pool is not worth its time.
const (
	mostPortionsOfPod = 16
	mostPortions      = 4096
)

// addPool adds a size that stands for the scarcest request of several shapes, and the need for all that
// the quorum takes of it. Pods of 4 GPUs and of 2 are so many portions of 2 GPUs, and of nothing else.
// Their own needs do not add up, as one victim may make room for both.
func (g *group) addPool(r int, demands []problem.Demand) {
	slices.SortFunc(demands, func(a, b problem.Demand) int { return cmp.Compare(g.requests[a.Shape][r], g.requests[b.Shape][r]) })
	var portion int64
	var shapes []int
	chosen := g.fewest() - g.Root.Size // the pods that are of these shapes, but of no particular one
	for _, demand := range demands {
		portion, shapes = wide.GCD(portion, g.requests[demand.Shape][r]), append(shapes, demand.Shape)
		chosen += demand.Count - max(g.needed(demand), 0)
	}
	if g.requests[shapes[len(shapes)-1]][r]/portion > mostPortionsOfPod {
		return
	}
	n := need{size: len(g.requests)}
	for _, demand := range demands {
		pods := max(g.needed(demand), 0)
		more := min(max(chosen, 0), demand.Count-pods)
		n.pods, chosen = n.pods+(pods+more)*int(g.requests[demand.Shape][r]/portion), chosen-more
	}
	if n.pods > 0 && n.pods <= mostPortions {
		requests := make([]int64, g.width)
		requests[r] = portion
		g.requests, g.pools, g.needs = append(g.requests, requests), append(g.pools, pool{shapes, n.pods}), append(g.needs, n)
	}
}

// A pool is the shapes that a size stands for, and how many portions they need.
type pool struct {
	shapes   []int
	portions int
}
