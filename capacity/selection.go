package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/pack"
)

// A selection is the needs that start, and a verdict for each of the others.
type selection struct {
	answer
	refused map[*need]gang.Verdict
	// impossible is set if it is proved that no purchase starts them all.
	impossible bool
}

// selectNeeds solves for all the needs. If that fails it leaves out those that found no room, solves
// for the rest, and then tries to add each again, in order.
func (s *search) selectNeeds(needs []*need) selection {
	const mostRetries = 16
	sel := selection{refused: map[*need]gang.Verdict{}}
	kept := slices.DeleteFunc(slices.Clone(needs), func(n *need) bool {
		if s.sound() && s.homeless(n, slices.Concat(s.nodes, s.offered)) != nil {
			sel.refused[n], sel.impossible = gang.Unschedulable, true
		}
		return sel.refused[n] != ""
	})
	sel.answer = s.solve(kept)
	sel.impossible = sel.impossible || sel.bound == pack.Impossible
	if sel.cluster == nil { // a hard proof must not leave the other groups without steps
		s.meter.Extend()
	}
	var left []*need
	for sel.cluster == nil {
		missing := sel.missing
		kept, left = slices.DeleteFunc(kept, func(n *need) bool { return slices.Contains(missing, n) }), append(left, missing...)
		s.meter.Within(s.meter.Left()/2, func() { sel.answer = s.solve(kept) })
	}
	slices.SortFunc(left, func(a, b *need) int { return a.index - b.index })
	verdicts, retries := map[string]gang.Verdict{}, 0
	for i, n := range left {
		likeness := n.likeness()
		if verdicts[likeness] == "" && retries < mostRetries && s.meter.Err() == nil {
			retries++
			var with answer
			s.meter.Within(s.meter.Left()/int64(min(len(left)-i, 3)), func() { with = s.solve(append(slices.Clip(kept), n)) })
			switch {
			case with.cluster != nil:
				sel.answer, kept = with, append(kept, n)
				continue
			case with.bound == pack.Impossible:
				verdicts[likeness] = gang.Unschedulable
			default:
				verdicts[likeness] = gang.Undecided
			}
		}
		sel.refused[n] = cmp.Or(verdicts[likeness], gang.Undecided)
	}
	return sel
}

// likeness returns a text that is equal for needs that must fare alike.
func (n *need) likeness() string {
	if pod := n.pods[0].pod; !n.plain {
		if len(n.pods) > 1 || n.group.Name != "" || len(n.group.MinResources)+len(pod.Claims)+len(pod.Constraints.Mounts) > 0 {
			return strconv.Itoa(n.index)
		}
		key := mapkey.Append(fingerprint.AppendString([]byte("lone"), pod.Namespace), n.pods[0].shape)
		key = fingerprint.Append(fingerprint.Append(key, &pod.Labels), &pod.Draws)
		return string(fingerprint.Append(fingerprint.Append(key, pod.Constraints), &n.group.Topology))
	}
	text := fmt.Sprintf("%q", (&tie{members: n.loose}).likeness())
	for _, t := range n.ties {
		text += fmt.Sprintf("%q", t.likeness())
	}
	return text
}

// homeless returns a pod that a need cannot do without and that none of some sites holds, or nil.
func (s *search) homeless(n *need, sites []*site) *member {
	for _, m := range n.chosen() {
		if m.certain && !slices.ContainsFunc(sites, func(at *site) bool { return at.room.Most[m.shape] > 0 }) {
			return m
		}
	}
	return nil
}
