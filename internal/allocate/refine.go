package allocate

import (
	"slices"

	"github.com/muster/muster/internal/budget"
)

// refine takes jobs that have their picks. It gives each request, in order of want
// and request, its first option with which all else can be met, and then does
// without delayed devices if it can. What the meter leaves open stays as it is.
func (a *Allocator) refine(jobs []job) []job {
	a.refining = true
	defer func() { a.refining = false }()
	if slices.ContainsFunc(jobs, func(j job) bool { return len(j.choices()) > 0 }) {
		jobs = a.chooseOptions(jobs)
	}
	delayed := func(r ref) bool { return r.pool.Delayed.Has(r.index) }
	waits := func(j job) bool { return slices.ContainsFunc(j.picks, func(k pick) bool { return delayed(k.ref) }) }
	if slices.ContainsFunc(jobs, waits) {
		a.assign(jobs, delayed)
	}
	return jobs
}

// choices returns the claim's requests that still have several options in j.
func (j job) choices() (requests []int) {
	for position, options := range j.requests {
		if len(options) > 1 {
			requests = append(requests, j.origins[position])
		}
	}
	return requests
}

// chosen returns the claim's number for the option that a request has.
func (j job) chosen(request int) int {
	k := j.picks[slices.IndexFunc(j.picks, func(k pick) bool { return j.origins[k.position] == request })]
	return j.option(int(k.position), int(k.option))
}

// nextChoice finds the first request with several options, in the jobs from start on.
func nextChoice(jobs []job, start int) (index, request int) {
	index = -1
	for i := start; i < len(jobs) && (index < 0 || jobs[i].want == jobs[index].want); i++ {
		if open := jobs[i].choices(); len(open) > 0 && (index < 0 || slices.Min(open) < request) {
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

func (a *Allocator) chooseOptions(jobs []job) []job {
	// Choices only ever narrow what is left, so what failed for one instance of a
	// part fails for all later ones.
	failed := map[trial]bool{}
	for start := 0; ; {
		i, request := nextChoice(jobs, start)
		if i < 0 {
			return jobs
		}
		j := jobs[i]
		for jobs[start].want != j.want {
			start++
		}
		position, improved := slices.Index(j.origins, request), false
		for option := 0; !improved && j.option(position, option) < j.chosen(request); option++ {
			if id := (trial{demandID{j.part, j.site}, position, option}); !failed[id] {
				tried := slices.Concat(jobs[:i], a.pinned(j, request, j.option(position, option)), jobs[i+1:])
				if improved = a.meter.Err() == nil && a.assign(tried, nil) == budget.Yes; improved {
					jobs = tried
				}
				failed[id] = !improved
			}
		}
		if !improved {
			jobs = slices.Replace(jobs, i, i+1, repick(j, a.pinned(j, request, j.chosen(request)))...)
		}
	}
}

// pinned returns the jobs, without picks, that j becomes once a request has only one
// option. There are several if that frees it of a constraint.
func (a *Allocator) pinned(j job, request, option int) (jobs []job) {
	narrow := j.scope
	narrow.options[request] = 1 << option
	for _, m := range a.split(j.claim, narrow) {
		jobs = append(jobs, job{want: j.want, claim: j.claim, member: m, site: j.site})
	}
	return jobs
}

// repick shares the picks of j out among the jobs that it became.
func repick(j job, jobs []job) []job {
	for _, k := range j.picks {
		request, option := j.origins[k.position], j.option(int(k.position), int(k.option))
		to := &jobs[slices.IndexFunc(jobs, func(to job) bool { return to.scope.options[request] != 0 })]
		position := slices.Index(to.origins, request)
		k.position, k.option = uint8(position), 0
		for to.option(position, int(k.option)) != option {
			k.option++
		}
		to.picks = append(to.picks, k)
	}
	return jobs
}
