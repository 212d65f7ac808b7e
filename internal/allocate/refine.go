package allocate

import (
	"slices"

	"github.com/muster/muster/internal/budget"
)

// refine takes parts that have their picks. It gives each request, in order of want
// and request, its first option with which all else can be met, and then does
// without delayed devices if it can. What the meter leaves open stays as it is.
func (s *solver) refine(parts []wantPart) []wantPart {
	s.question.narrowed = true
	defer func() { s.question.narrowed = false }()
	if slices.ContainsFunc(parts, func(j wantPart) bool { return len(j.choices()) > 0 }) {
		parts = s.chooseOptions(parts)
	}
	delayed := func(r deviceRef) bool { return r.pool.Delayed.Has(r.index) }
	waits := func(j wantPart) bool {
		return slices.ContainsFunc(j.picks, func(k savedPick) bool { return delayed(k.deviceRef) })
	}
	if slices.ContainsFunc(parts, waits) {
		s.assign(parts, delayed)
	}
	return parts
}

// choices returns the claim's requests that still have several options in j.
func (j wantPart) choices() (requests []int) {
	for position, options := range j.requests {
		if len(options) > 1 {
			requests = append(requests, j.origins[position])
		}
	}
	return requests
}

// chosen returns the claim's number for the option that a request has.
func (j wantPart) chosen(request int) int {
	k := j.picks[slices.IndexFunc(j.picks, func(k savedPick) bool { return j.origins[k.position] == request })]
	return j.option(int(k.position), int(k.option))
}

// nextChoice finds the first request with several options, in the parts from start on.
func nextChoice(parts []wantPart, start int) (index, request int) {
	index = -1
	for i := start; i < len(parts) && (index < 0 || parts[i].want == parts[index].want); i++ {
		if open := parts[i].choices(); len(open) > 0 && (index < 0 || slices.Min(open) < request) {
			index, request = i, slices.Min(open)
		}
	}
	return index, request
}

// A trial is an option for the request at a position of a part.
type trial struct {
	demandID
	position, option int
}

func (s *solver) chooseOptions(parts []wantPart) []wantPart {
	// Choices only ever narrow what is left, so what failed for one instance of a
	// part fails for all later ones.
	failed := map[trial]bool{}
	for start := 0; ; {
		i, request := nextChoice(parts, start)
		if i < 0 {
			return parts
		}
		j := parts[i]
		for parts[start].want != j.want {
			start++
		}
		position, improved := slices.Index(j.origins, request), false
		for option := 0; !improved && j.option(position, option) < j.chosen(request); option++ {
			if id := (trial{demandID{j.part, j.location}, position, option}); !failed[id] {
				tried := slices.Concat(parts[:i], s.pinned(j, request, j.option(position, option)), parts[i+1:])
				improved = s.meter.Err() == nil && s.assign(tried, nil) == budget.Yes
				if improved {
					parts = tried
				}
				failed[id] = !improved
			}
		}
		if !improved {
			parts = slices.Replace(parts, i, i+1, repick(j, s.pinned(j, request, j.chosen(request)))...)
		}
	}
}

// pinned returns the parts, without picks, that j becomes once a request has only one
// option. There are several if that frees it of a constraint.
func (s *solver) pinned(j wantPart, request, option int) (parts []wantPart) {
	narrow := j.scope
	narrow.options[request] = 1 << option
	for _, m := range s.question.compiler.split(j.claim, narrow) {
		parts = append(parts, wantPart{want: j.want, claim: j.claim, claimPart: m, location: j.location})
	}
	return parts
}

// repick shares the picks of j out among the parts that it became.
func repick(j wantPart, parts []wantPart) []wantPart {
	for _, k := range j.picks {
		request, option := j.origins[k.position], j.option(int(k.position), int(k.option))
		to := &parts[slices.IndexFunc(parts, func(to wantPart) bool { return to.scope.options[request] != 0 })]
		position := slices.Index(to.origins, request)
		k.position, k.option = uint8(position), 0
		for to.option(position, int(k.option)) != option {
			k.option++
		}
		to.picks = append(to.picks, k)
	}
	return parts
}
