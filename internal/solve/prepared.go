package solve

import (
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// On returns the group as it applies to a snapshot.
func (p *Prepared) On(snap *snapshot.Snapshot) (*problem.Group, error) {
	if snap == nil || p.Source() == nil {
		return nil, errNoInput()
	}
	return p.group.On(snap)
}

// Admitted returns p with the terms on which a queue admits it: what its plans may take, and
// whom they may evict. The latter is for package room, whose types this one cannot name. The terms
// travel with the group so that they reach the searches through any solver or preemptor that
// wraps the default ones.
func (p *Prepared) Admitted(allowances []problem.Allowance, eviction any) *Prepared {
	return &Prepared{p.group.Within(allowances), eviction}
}

// Eviction returns what was given to Admitted, or nil.
func (p *Prepared) Eviction() any { return p.eviction }

func errNoInput() error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: "decision", Detail: "needs a snapshot and a prepared group"}
}
