package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/quantity"
	"github.com/muster/muster/snapshot"
)

// shortages returns those of some needs that are not met. If each can be, but only by other pods
// than the next, it returns those that are too small for some pods.
func (r *request) shortages(needs []need) (shortages []gang.QuotaShortage) {
	short, part := (*need).short, least
	if !anyNeed(needs, short) {
		short, part = (*need).mayBeShort, most
	}
	for _, n := range needs {
		if short(&n) {
			pair := r.view.Pair(n.id)
			available, by := n.node.Limit(n.id)
			shortages = append(shortages, gang.QuotaShortage{
				Queue: n.node.Name, LimitedBy: by.Name, Flavor: pair.Flavor, Resource: pair.Resource, Need: part(n.span), Available: max(available, 0),
			})
		}
	}
	return shortages
}

func anyNeed(needs []need, is func(*need) bool) bool {
	return slices.ContainsFunc(needs, func(n need) bool { return is(&n) })
}

// listedShortages is how many a sentence names.
const listedShortages = 4

// explainShortages leaves out repeats.
func explainShortages(group *snapshot.PodGroup, shortages []gang.QuotaShortage) gang.Explanation {
	e := gang.Explanation{Group: group.Name}
	var clauses []string
	for _, s := range shortages {
		if slices.Contains(e.Quotas, s) {
			continue
		}
		e.Quotas = append(e.Quotas, s)
		if len(clauses) < listedShortages {
			clauses = append(clauses, shortageClause(s))
		} else if len(clauses) == listedShortages {
			clauses = append(clauses, "and more")
		}
	}
	e.Message = strings.Join(clauses, "; ")
	return e
}

func shortageClause(s gang.QuotaShortage) string {
	amount := func(n int64) string { return quantity.String(s.Resource, n) }
	what := s.Resource
	if s.Flavor != "" {
		what += fmt.Sprintf(" of the flavor %q", s.Flavor)
	}
	clause := fmt.Sprintf("the queue %q has %s %s available of the %s needed (%s short", s.Queue, amount(s.Available), what, amount(s.Need), amount(s.Need-s.Available))
	if s.LimitedBy != s.Queue {
		clause += fmt.Sprintf(", in %q", s.LimitedBy)
	}
	return clause + ")"
}

// inFlavors names the flavors of an option for the start or the end of a sentence, or is empty.
func (o *option) inFlavors() string {
	switch names := o.flavorNames(); len(names) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("in the flavor %q", names[0])
	default:
		return `in the flavors "` + strings.Join(names, `" and "`) + `"`
	}
}

// Behind explains why a group of a strict queue was not tried.
func Behind(group, first *snapshot.PodGroup) gang.Result {
	ahead := first.Name
	for pod := range first.Members() {
		ahead = cmp.Or(ahead, pod.Name)
		break
	}
	return waiting(group, gang.Explanation{Group: group.Name, Message: fmt.Sprintf("the queue %q keeps strict order, and %q is ahead", group.Queue, ahead)})
}

func waiting(group *snapshot.PodGroup, e gang.Explanation) gang.Result {
	return gang.Result{Verdict: gang.Waiting, Plan: snapshot.Plan{Group: group}, Explanation: e}
}
