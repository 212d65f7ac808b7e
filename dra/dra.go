package dra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// DefaultBudget is the budget of one call. A step takes a few nanoseconds.
const DefaultBudget = 100_000_000

// Options configure an Allocator. The zero value is the default.
type Options struct {
	// Preference chooses among valid allocations. Nil is DefaultPreference.
	Preference Preference
	// Budget limits the search. Zero is DefaultBudget, and a negative number allows
	// only what takes polynomial time. Within a gang's decision, the budget is the
	// gang's.
	Budget int64
}

// An Allocator finds devices for claims. It is safe for concurrent use.
type Allocator struct{ options Options }

// New returns an allocator.
func New(options Options) *Allocator { return &Allocator{options} }

// Options returns those that a was made with.
func (a *Allocator) Options() Options { return a.options }

// A Demand is one claim that needs devices.
type Demand struct {
	// Name is for errors, and may be empty.
	Name string
	Spec *snapshot.ClaimSpec
	// Nodes are where the claim's pods run: at least one, and each must reach all of
	// its devices.
	Nodes []string
}

// A Verdict is the outcome of an allocation.
type Verdict string

// The verdicts.
const (
	Allocated Verdict = "Allocated" // every demand has its devices
	Refused   Verdict = "Refused"   // proved: they cannot all have
	Undecided Verdict = "Undecided" // the budget or the deadline came first
)

func (v Verdict) String() string { return string(v) }

// A Result is the answer for all demands together.
type Result struct {
	Verdict Verdict
	// Allocations has one entry for each demand, if they are Allocated.
	Allocations []snapshot.Allocation
	// Conflict says why, if they are Refused.
	Conflict Conflict
	// Steps is how much of the budget was used.
	Steps int64
}

// Allocate finds devices for all demands or for none. A request with alternatives
// gets the first with which all else can be met, and earlier demands choose first.
//
// It never writes snap: record each allocation with [snapshot.Snapshot.SetClaim].
// The devices of the snapshot's claims are in use, and those of nominated pods are
// not, since a demand has no priority.
//
// The error is a [*snapshot.Error] for a malformed demand or a selector that fails,
// or that of a cancelled context. A deadline gives Undecided.
func (a *Allocator) Allocate(ctx context.Context, snap *snapshot.Snapshot, demands []Demand) (Result, error) {
	if snap == nil {
		return Result{}, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "allocation", Detail: "needs a snapshot"}
	}
	var options allocate.Options
	if prefer := a.options.Preference; prefer != nil {
		options.Preference = func(c allocate.Candidate) int64 { return prefer(Candidate(c)) }
	}
	meter := budget.New(ctx, cmp.Or(a.options.Budget, DefaultBudget))
	search := allocate.New(snap, meter, options)
	wants, err := compile(search, snap, demands)
	if missing := new(allocate.MissingClassError); errors.As(err, &missing) {
		return Result{Verdict: Refused, Conflict: missingClass(missing, len(wants))}, nil
	}
	if err != nil {
		return Result{}, err
	}

	result := Result{Verdict: Undecided}
	answer, blamed := search.Serves(wants)
	if answer == budget.Yes {
		result.Allocations, answer = search.Allocate(wants)
	}
	switch {
	case search.Err() != nil:
		return Result{}, search.Err()
	case errors.Is(meter.Err(), context.Canceled):
		return Result{}, meter.Err()
	case answer == budget.Yes:
		result.Verdict = Allocated
	case answer == budget.No:
		result.Verdict, result.Conflict = Refused, explain(search, wants, blamed)
	}
	result.Steps = meter.Used()
	return result, nil
}

// compile returns, with an error, the wants before the demand that has it.
func compile(search *allocate.Allocator, snap *snapshot.Snapshot, demands []Demand) ([]allocate.Want, error) {
	wants, claims := make([]allocate.Want, 0, len(demands)), map[*snapshot.ClaimSpec]*allocate.Claim{}
	for i, d := range demands {
		object := "demand " + strconv.Quote(cmp.Or(d.Name, strconv.Itoa(i)))
		slots, problem := slotsOf(snap, d.Nodes)
		if problem != "" {
			return wants, &snapshot.Error{Code: snapshot.ErrInvalid, Object: object, Field: "Nodes", Detail: problem}
		}
		if claims[d.Spec] == nil {
			claim, err := search.Compile(d.Spec, object)
			if err != nil {
				return wants, err
			}
			claims[d.Spec] = claim
		}
		wants = append(wants, allocate.Want{Claim: claims[d.Spec], Nodes: slots})
	}
	return wants, nil
}

func slotsOf(snap *snapshot.Snapshot, nodes []string) (slots []ledger.Slot, problem string) {
	if len(nodes) == 0 {
		return nil, "is empty"
	}
	for _, node := range nodes {
		slot, ok := ledger.Read(snap).Slot(node)
		if !ok {
			return nil, fmt.Sprintf("there is no node %q", node)
		}
		slots = append(slots, slot)
	}
	return slots, ""
}
