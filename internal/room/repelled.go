package room

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A repulsion finds the units that anti-affinity keeps out of the domains of a placement. They
// must go whatever else does, and saying so directly spares a check of the whole plan for each.
type repulsion struct {
	group  *group
	placed placement
	// used has the domains of a key that have pods of a shape, once they were asked for.
	used map[shapeAndKey]map[ledger.Label]bool
}

type shapeAndKey struct {
	shape int
	key   string
}

func newRepulsion(g *group, placed placement) *repulsion {
	return &repulsion{g, placed, map[shapeAndKey]map[ledger.Label]bool{}}
}

func (r *repulsion) repels(u *Unit) bool {
	return u.interacts && slices.ContainsFunc(u.Pods, r.repelsPod)
}

func (r *repulsion) repelsPod(pod *snapshot.Pod) bool {
	g := r.group
	slot, present := g.Table.Slot(pod.Node)
	for shape := 0; present && shape < len(g.Shapes); shape++ {
		for key := range g.Evictions().KeysApart(pod, shape) {
			if domain := g.Table.Column(key).Of(slot); domain != ledger.NoLabel && r.domains(shape, key)[domain] {
				return true
			}
		}
	}
	return false
}

func (r *repulsion) domains(shape int, key string) map[ledger.Label]bool {
	used := r.used[shapeAndKey{shape, key}]
	if used == nil {
		used = map[ledger.Label]bool{}
		column := r.group.Table.Column(key)
		for slot, pattern := range r.placed {
			if pattern[shape] > 0 {
				used[column.Of(slot)] = true
			}
		}
		r.used[shapeAndKey{shape, key}] = used
	}
	return used
}
