package gang

import (
	"context"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/snapshot"
)

// Prepared is a prepared group.
type Prepared struct{ group *problem.Group }

// Prepare prepares.
func Prepare(group *snapshot.PodGroup) (*Prepared, error) {
	g, err := problem.Prepare(group)
	return &Prepared{g}, err
}

// Solver solves.
type Solver struct{ options Options }

// New returns a solver.
func New(options Options) *Solver { return &Solver{options} }

// Solve solves.
func (s *Solver) Solve(ctx context.Context, snap *snapshot.Snapshot, group *Prepared) (Result, error) {
	return Result{Verdict: Undecided}, nil
}
