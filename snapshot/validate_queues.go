package snapshot

import (
	"fmt"
	"maps"
	"math"
	"slices"
)

func (q *Queue) flaw() flaw {
	weight := valueOr(q.Weight, 1)
	return first(
		must(q.Name != "", "Name", "is empty"),
		must(weight >= 0 && !math.IsInf(weight, 1), "Weight", "must be a number that is not negative"),
		oneOf("FairShare", q.FairShare, NoFairShare, FairShareAfter, FairShareBefore, FairShareEither),
		oneOf("Evicts.Own", q.Evicts.Own, EvictNone, EvictLower, EvictLowerOrNewer),
		oneOf("Evicts.Borrowers", q.Evicts.Borrowers, EvictNone, EvictLower, EvictAny),
		must(!q.Evicts.WhileBorrowing || q.Evicts.Borrowers != EvictNone, "Evicts.WhileBorrowing", "needs Borrowers"),
		flavorsFlaw(q.Flavors),
	)
}

func oneOf[T ~string](field string, value T, allowed ...T) flaw {
	if slices.Contains(allowed, value) {
		return flaw{}
	}
	return flawf(field, "is %q, and must be one of %q", value, allowed)
}

func flavorsFlaw(flavors []FlavorQuota) flaw {
	seen, listedWith := map[string]bool{}, map[string][]string{}
	return each("Flavors", flavors, func(f FlavorQuota) flaw {
		if seen[f.Flavor] {
			return flaw{".Flavor", "is listed twice"}
		}
		seen[f.Flavor] = true
		resources := slices.Sorted(maps.Keys(f.Resources))
		for _, name := range resources {
			q, others := f.Resources[name], listedWith[name]
			listedWith[name] = resources
			found := first(
				must(name != "", "", "has no name"),
				must(others == nil || slices.Equal(others, resources), "", "is listed beside other resources in an earlier flavor"),
				must(valueOr(q.Borrow, 0) >= 0, ".Borrow", "is negative"),
				must(valueOr(q.Lend, 0) >= 0, ".Lend", "is negative"),
				must(q.Floor >= 0, ".Floor", "is negative"),
			)
			if found != (flaw{}) {
				return found.under(fmt.Sprintf(".Resources[%q]", name))
			}
		}
		return flaw{}
	})
}

func (s *Snapshot) ancestryFlaw(q *Queue) flaw {
	for above, ok := q, true; ok; above, ok = s.Queue(above.Parent) {
		if above.Parent == q.Name {
			return flaw{"Parent", "leads back to the queue"}
		}
	}
	return flaw{}
}

func (f *Flavor) flaw() flaw {
	return first(
		must(f.Name != "", "Name", "is empty"),
		each("Tolerations", f.Tolerations, Toleration.flaw),
		each("Taints", f.Taints, func(t Taint) flaw { return t.Effect.flaw() }),
	)
}

func (c *Charge) flaw() flaw {
	for i := 0; c != nil && i < len(c.Caps); i++ {
		if name := c.Caps[i]; name == "" || name == c.Queue || slices.Contains(c.Caps[:i], name) {
			return flaw{"Charge.Caps", "has an empty name, or a queue that is charged already"}
		}
	}
	return flaw{}
}
