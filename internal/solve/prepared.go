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

// Within returns p for plans that keep to some allowances.
func (p *Prepared) Within(allowances []problem.Allowance) *Prepared {
	return &Prepared{p.group.Within(allowances), p.terms}
}

// WithTerms returns p with a value for a package above, whose types this one cannot name. It
// travels with the group, and so passes through any solver or preemptor that wraps the default one.
func (p *Prepared) WithTerms(terms any) *Prepared { return &Prepared{p.group, terms} }

// Terms returns what was given to WithTerms, or nil.
func (p *Prepared) Terms() any {
	if p == nil {
		return nil
	}
	return p.terms
}

func errNoInput() error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: "decision", Detail: "needs a snapshot and a prepared group"}
}
