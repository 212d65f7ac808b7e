package allocate

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/snapshot"
)

// A solver answers one question at a time, by the steps that the package lists.
type solver struct {
	status
	question question
	bounds   bounder
	matcher  matcher
	scorer   deviceScorer
	meter    *budget.Meter

	// solutions is nil for a solver that may not search. That sets stopped instead.
	solutions *solutionStore
	stopped   bool
	// outcomes has that of each search that ran to its end, and searched is set once any began.
	outcomes map[string]outcome
	searched bool
}

// A status is what has gone wrong so far.
type status struct {
	err      error
	unproved bool
}

func (s *solver) init(c *compiler, meter *budget.Meter, preference Preference, solutions *solutionStore) {
	if preference == nil {
		preference = DefaultPreference
	}
	s.meter, s.solutions, s.question.compiler = meter, solutions, c
	s.bounds.question, s.matcher.question = &s.question, &s.question
	s.scorer.question, s.scorer.preference = &s.question, preference
}

// load finds the devices for the demands of the question. It returns false after an error.
func (s *solver) load() bool {
	if s.err == nil {
		s.err = s.question.load()
	}
	s.meter.Tick(64 + 8*len(s.question.devices))
	return s.err == nil
}

// loadRounds makes the question that of Capacity, in which each pod is a round. It reports
// whether a round takes anything, and false after an error.
func (s *solver) loadRounds(at *location, base []Load, each []*Claim) (grows, ok bool) {
	q := s.question.reset()
	for _, load := range base {
		for _, p := range load.Claim.parts {
			q.demand(p.part, at, load.Count, 0)
		}
	}
	for _, claim := range each {
		for _, p := range claim.parts {
			q.demand(p.part, at, 0, 1)
			grows = true
		}
	}
	return grows, s.load()
}

func (s *solver) capacity(at *location, base []Load, each []*Claim, most int) int {
	grows, ok := s.loadRounds(at, base, each)
	if !ok {
		return 0
	}
	rounds := 0
	if grows {
		rounds = min(most, snapshot.MaxGroupPods)
	}
	found := s.decide(min(rounds, 1), rounds)
	s.unproved = s.unproved || !found.proved
	if rounds == 0 && found.solution != nil {
		return most
	}
	return max(found.rounds, 0)
}

// An outcome says how many rounds of the question's demands can be served beside
// their fixed part.
type outcome struct {
	rounds   int       // -1 if no number that was asked for can
	solution *solution // nil with -1
	proved   bool      // that no more can
}

func (o outcome) answer() budget.Answer {
	switch {
	case o.solution != nil:
		return budget.Yes
	case o.proved:
		return budget.No
	default:
		return budget.Unknown
	}
}

// decide finds the most rounds, from least to most, that the loaded question serves.
func (s *solver) decide(least, most int) outcome {
	most = s.bounds.rounds(most)
	if most < least {
		return outcome{rounds: -1, proved: true}
	}
	found := outcome{rounds: -1}
	rounds := s.matcher.attempt(most, s.meter)
	if rounds >= least {
		found = outcome{rounds, s.question.solution(), rounds == most}
		s.solutions.keep(found.solution)
	}
	if found.proved {
		return found
	}
	s.question.undo(0)
	return s.search(found, max(least, found.rounds+1), most)
}

// search improves on found with the integer program, from least rounds to most.
// Nodes of one class share the outcome, so its solution may be for another node.
func (s *solver) search(found outcome, least, most int) outcome {
	if s.solutions == nil {
		s.stopped = true
		return found
	}
	id := string(s.questionKey().number(least).number(most))
	better, known := s.outcomes[id]
	if !known {
		if s.meter.Spent() {
			return found
		}
		s.searched = true
		better.rounds, better.proved = solveProgram(&s.bounds, least, most, s.meter)
		if better.rounds >= 0 {
			better.solution = s.question.solution()
			s.solutions.keep(better.solution)
			s.question.undo(0)
		}
		if better.proved {
			s.outcomes = put(s.outcomes, id, better)
		}
	}
	if better.solution == nil {
		found.proved = better.proved
		return found
	}
	return better
}

// questionKey is equal only for questions that have the same answers.
func (s *solver) questionKey() key {
	at := s.question.onlyNode()
	id := key(nil).flag(at != nil)
	demands := slices.SortedFunc(slices.Values(s.question.demands), func(x, y demand) int {
		return cmp.Or(cmp.Compare(x.location.id, y.location.id), cmp.Compare(x.part.id, y.part.id))
	})
	for _, d := range demands {
		place := d.location.id
		if at != nil {
			place = s.solutions.classifier.of(at)
		}
		id = id.number(place).number(d.part.id).number(d.fixed).number(d.each)
	}
	return id
}
