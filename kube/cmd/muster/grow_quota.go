package main

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/muster/muster"
	"github.com/muster/muster/capacity"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/quota"
	"github.com/muster/muster/snapshot"
)

// A grower is [capacity.Grow] for some groups, with a share of the budget.
type grower func(groups []*snapshot.PodGroup, share int64) (capacity.Result, error)

// An intake is the groups that quota admits, each in one combination of flavors.
type intake struct {
	snap   *snapshot.Snapshot
	groups []*snapshot.PodGroup
	// refusals has, by group, one for each combination that no purchase was found for.
	refusals [][]refusal

	admitted []*snapshot.PodGroup
	indexes  []int // of those among groups
	// hadChoice is set if one of them has quota in other flavors too.
	hadChoice bool
	// outcomes are those of the groups that are not admitted.
	outcomes []capacity.Outcome
}

type refusal struct {
	capacity.Outcome
	group *snapshot.PodGroup // in the flavors that were refused
}

// growWithinQuota buys for the groups that quota admits, in the order of their queues.
//
// Each takes the first flavors in which it has quota. If it cannot start there it tries the next, and in
// the end leaves its quota to the groups behind it. Those rounds take a little of the budget each.
func growWithinQuota(snap *snapshot.Snapshot, groups []*snapshot.PodGroup, grow grower) (capacity.Result, error) {
	// A round takes time for each group, whatever its budget.
	const fewestRounds, roundsTimesGroups, firstShare = 12, 100_000, 10
	in := &intake{snap: snap, groups: groups, refusals: make([][]refusal, len(groups))}
	in.admit()
	for round := range max(fewestRounds, roundsTimesGroups/max(len(groups), 1)) {
		result, err := grow(in.admitted, firstShare*int64(1+round*round))
		if err != nil {
			return result, err
		}
		if result.Interrupted || !in.note(result) {
			break
		}
		in.admit()
	}
	result, err := grow(in.admitted, 1)
	if err != nil {
		return result, err
	}
	settled := !in.note(result)
	result = in.merged(result)
	return result, in.dropFalseProofs(&result, settled, grow)
}

// note keeps the refusals, and reports whether there are any.
func (in *intake) note(result capacity.Result) (found bool) {
	for i, o := range result.Groups {
		if o.Verdict == muster.Unschedulable || o.Err != nil {
			in.refusals[in.indexes[i]], found = append(in.refusals[in.indexes[i]], refusal{o, in.admitted[i]}), true
		}
	}
	return found
}

// admit charges each group in turn to a fork of the snapshot.
func (in *intake) admit() {
	books := in.snap.Fork()
	in.admitted, in.indexes, in.hadChoice, in.outcomes = nil, nil, false, make([]capacity.Outcome, len(in.groups))
	for turn := range quota.Turns(books, in.groups) {
		refusals, o := in.refusals[turn.Index], &in.outcomes[turn.Index]
		if turn.Blocked != nil {
			o.Result = *turn.Blocked
			continue
		}
		admission, err := admitMost(books, in.groups[turn.Index])
		untried := slices.DeleteFunc(admission.Groups, func(g *snapshot.PodGroup) bool {
			return slices.ContainsFunc(refusals, func(r refusal) bool { return sameFlavors(g, r.group) })
		})
		switch {
		case err != nil:
			o.Err = err
		case len(untried) > 0:
			if o.Err = charge(books, untried[0], untried[0]); o.Err == nil {
				in.admitted, in.indexes, in.hadChoice = append(in.admitted, untried[0]), append(in.indexes, turn.Index), in.hadChoice || len(untried) > 1
			}
		case len(refusals) > 0:
			*o = refusals[0].Outcome
		default:
			o.Result = gang.Result{Verdict: muster.Waiting, Explanation: admission.Explanation}
		}
	}
}

// sameFlavors compares two of the alternatives of one group.
func sameFlavors(a, b *snapshot.PodGroup) bool {
	return slices.EqualFunc(slices.Collect(a.Members()), slices.Collect(b.Members()), func(p, q snapshot.Pod) bool {
		return p.Charge == q.Charge || p.Charge != nil && q.Charge != nil && maps.Equal(p.Charge.Flavors, q.Charge.Flavors)
	})
}

// dropFalseProofs makes Undecided each refusal that more rounds might have lifted, or other flavors for the groups that start.
func (in *intake) dropFalseProofs(result *capacity.Result, settled bool, grow grower) (err error) {
	var proved, open bool
	for i := range result.Groups {
		o := &result.Groups[i]
		refused := o.Verdict == muster.Unschedulable
		switch {
		case !settled && (refused || o.Verdict == muster.Waiting && !slices.Contains(in.indexes, i)):
			o.Explanation.Message = "the search ended before the groups had their flavors; in its last round, " + o.Explanation.Message
		case refused && in.hadChoice && slices.ContainsFunc(in.refusals[i], func(r refusal) bool {
			alone, failure := grow([]*snapshot.PodGroup{r.group}, 10*int64(len(result.Groups)))
			err = cmp.Or(err, failure)
			return alone.Verdict != muster.Unschedulable
		}):
			o.Explanation.Message = "with the others in their first flavors, " + o.Explanation.Message
		default:
			proved = proved || refused
			continue
		}
		o.Verdict, open = muster.Undecided, true
	}
	if open && !proved {
		result.Verdict = muster.Undecided
	}
	return err
}

// admitMost is [quota.Admit], but takes a group without a minimum as a gang of as many pods as have quota.
func admitMost(books *snapshot.Snapshot, group *snapshot.PodGroup) (quota.Admission, error) {
	admission, err := quota.Admit(books, group)
	pods := len(slices.Collect(group.Members()))
	if err != nil || len(admission.Groups) == 0 || group.MinCount > 0 || pods < 2 {
		return admission, err
	}
	pods = len(placeable(group)) + len(slices.Collect(books.Members(group.Namespace, group.Name)))
	sort.Search(pods, func(fewer int) bool {
		whole := *group
		whole.MinCount = pods - fewer
		most, err := quota.Admit(books, &whole)
		if err == nil && len(most.Groups) > 0 {
			admission = most // each that is admitted is larger than the one before
		}
		return err == nil && len(most.Groups) > 0
	})
	return admission, nil
}

func placeable(group *snapshot.PodGroup) []snapshot.Pod {
	return slices.DeleteFunc(slices.Collect(group.Members()), func(pod snapshot.Pod) bool {
		return pod.Node != "" || pod.Terminating || pod.Constraints != nil && len(pod.Constraints.Gates) > 0
	})
}

// charge binds the first pods that reach the quorum of a group, to a node that does not exist.
func charge(books *snapshot.Snapshot, root, group *snapshot.PodGroup) (err error) {
	quorum := max(group.MinCount, 1)
	for _, sub := range group.Subgroups {
		if !sub.Optional && quorum > 0 {
			quorum, err = quorum-1, cmp.Or(err, charge(books, root, sub))
		}
	}
	pods := placeable(group)
	quorum -= len(slices.Collect(books.Members(root.Namespace, group.Name)))
	if quorum <= 0 || quorum > len(pods) {
		return err
	}
	for _, pod := range pods[:quorum] {
		var account snapshot.Charge
		if pod.Charge != nil {
			account = *pod.Charge
		}
		account.Queue = root.Queue
		pod.Namespace, pod.Group, pod.Node, pod.NominatedNode, pod.Charge = root.Namespace, group.Name, "/", "", &account
		err = cmp.Or(err, books.SetPod(pod))
	}
	return err
}

// merged returns a result for the admitted groups as one for all.
func (in *intake) merged(result capacity.Result) capacity.Result {
	for i, o := range result.Groups {
		in.outcomes[in.indexes[i]] = o
	}
	for i, admitted := range result.Order {
		result.Order[i] = in.indexes[admitted]
	}
	result.Groups = in.outcomes
	for _, o := range in.outcomes {
		if o.Verdict == muster.Unschedulable || o.Verdict == muster.Waiting && result.Verdict == muster.Scheduled {
			result.Verdict = o.Verdict
		}
	}
	return result
}
