package solve

import (
	"cmp"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/wide"
)

// A part is a domain that a unit might use.
type part struct {
	*domain
	// mostPods bounds how many more pods of the unit it takes.
	mostPods int

	rank      int // its place in the order of preference, once that is known
	nominated int // members nominated to its nodes
	score     int64
}

func preferredFirst(a, b part) int {
	switch {
	case a.nominated != b.nominated:
		return b.nominated - a.nominated
	case a.score != b.score:
		return cmp.Compare(b.score, a.score)
	default:
		return a.rank - b.rank
	}
}

func byRank(a, b part) int { return a.rank - b.rank }

func roomiestFirst(a, b part) int { return cmp.Or(b.mostPods-a.mostPods, a.rank-b.rank) }

// A domainRanker puts domains in order.
type domainRanker struct {
	*state
	bounds   *bounds
	rankings *rankings
}

// ranked returns the domains in the order in which u prefers them: where its
// members are nominated, and then by the policy. Their mostPods is by their totals.
// Those with room for fewer pods than least are left out.
func (r *domainRanker) ranked(u *unit, domains []*domain, least int) []part {
	parts := r.scored(u, domains, least)
	slices.SortFunc(parts, preferredFirst)
	for i := range parts {
		parts[i].rank = i
	}
	return parts
}

// scored is ranked without the sorting.
func (r *domainRanker) scored(u *unit, domains []*domain, least int) []part {
	parts := make([]part, 0, len(domains))
	for _, d := range domains {
		if room := r.bounds.totalsAllow(u, 1, d); room >= least {
			parts = append(parts, part{domain: d, mostPods: room, rank: len(parts)})
		}
	}
	if len(parts) < 2 {
		return parts
	}
	for i := range parts {
		parts[i].score = r.score(u, parts[i].domain)
	}
	for _, name := range u.Nominated {
		slot, present := r.Table.Slot(name)
		for i := 0; present && i < len(parts); i++ {
			if parts[i].Contains(slot) {
				parts[i].nominated++
			}
		}
	}
	return parts
}

func (r *domainRanker) score(u *unit, d *domain) int64 {
	if r.guide != nil {
		return r.guide.Domain(u, d)
	}
	if r.policy.ScoreDomain == nil {
		return -int64(d.Room())
	}
	taken := ledger.Taken{Resources: r.Resources, Amounts: make([]int64, len(r.Resources))}
	for i, resource := range r.Resources {
		for _, demand := range u.Demand {
			taken.Amounts[i] = wide.Add(taken.Amounts[i], wide.Mul(r.Shapes[demand.Shape].Requests[i], int64(demand.Count)))
		}
		taken.Amounts[i] = min(taken.Amounts[i], d.Free(resource))
	}
	return r.policy.ScoreDomain(d, d.After(taken))
}

// candidates is ranked for the whole group, which mostly takes one of the first few. It
// returns their number, and makes them on demand.
func (r *domainRanker) candidates(domains Domains, least int) (int, iter.Seq[part]) {
	u := r.Root
	if !r.caches(domains) {
		parts := r.scored(u, domains.All(), least)
		return len(parts), sorted(parts, preferredFirst)
	}
	cached := r.cached(domains, least, func(d *domain) (int64, bool) {
		if r.bounds.totalsAllow(u, 1, d) < least || r.bounds.quickBound(u, d) < least {
			return 0, false
		}
		return r.score(u, d), true
	})
	return len(cached.entries.items), domains.inOrder(cached, func(p *part) { p.mostPods = r.bounds.totalsAllow(u, 1, p.domain) })
}

// caches reports whether the order of candidates is kept from one decision to the next.
func (r *domainRanker) caches(domains Domains) bool {
	return domains.division != nil && len(r.Root.Nominated) == 0 && r.guide == nil && (r.policy.ScoreDomain == nil || r.policy.KeepDomainScores)
}

// roomiest yields the domains with a bound on their weight towards the quorum of u as their
// mostPods, the highest first.
func (r *domainRanker) roomiest(u *unit, domains Domains) iter.Seq[part] {
	if domains.division != nil && len(u.Runs) == 0 {
		cached := r.cached(domains, 0, func(d *domain) (int64, bool) { return int64(r.bounds.quickBound(u, d)), true })
		return domains.inOrder(cached, func(p *part) { p.mostPods = int(p.score) })
	}
	parts := make([]part, domains.Len())
	for i, d := range domains.All() {
		parts[i] = part{domain: d, rank: i, mostPods: math.MaxInt}
		if len(u.Runs) == 0 && len(parts) > 1 {
			parts[i].mostPods = r.bounds.quickBound(u, d)
		}
	}
	return sorted(parts, roomiestFirst)
}

// cached returns a ranking of the parts of a division, which groups of equal demand share.
// Of a domain, rate may read only its own nodes. Least is that of candidates, and zero for
// roomiest.
func (r *domainRanker) cached(domains Domains, least int, rate func(*domain) (score int64, listed bool)) *ranking {
	key := binary.AppendUvarint(binary.AppendUvarint(r.rankings.key, uint64(least)), uint64(len(domains.keys)))
	for _, label := range domains.keys {
		key = fingerprint.AppendString(key, label)
	}
	for _, demand := range r.Root.Demand {
		key = binary.AppendUvarint(r.appendRequests(key, demand.Shape), uint64(demand.Count))
	}
	cached := r.rankings.ofDomains(key, r.Table, domains.division)
	cached.refresh(func(item int32) rating {
		score, listed := rate(domains.parts.Part(int(item)))
		return rating{entry: entry{score, uint64(item), item}, listed: listed}
	})
	return cached
}

// inOrder yields the domains of a ranking as parts, which setMostPods completes.
func (ds Domains) inOrder(cached *ranking, setMostPods func(*part)) iter.Seq[part] {
	return func(yield func(part) bool) {
		var c cursor[entry]
		var p part
		c.open(&cached.entries)
		for e, ok := c.next(); ok; e, ok = c.next() {
			p = part{domain: ds.parts.Part(int(e.item)), rank: int(e.item), score: e.score}
			setMostPods(&p)
			if !yield(p) {
				return
			}
		}
	}
}

// sorted yields parts, whose ranks are their indexes, in order. Mostly the first is all that
// is needed, so the others are sorted only when they are asked for.
func sorted(parts []part, compare func(a, b part) int) iter.Seq[part] {
	return func(yield func(part) bool) {
		if len(parts) == 0 {
			return
		}
		first := slices.MinFunc(parts, compare).rank
		parts[0], parts[first] = parts[first], parts[0]
		if yield(parts[0]) {
			slices.SortFunc(parts[1:], compare)
			slices.Values(parts[1:])(yield)
		}
	}
}
