package capacity

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A need is a group that takes more pods to start.
type need struct {
	index int // among the groups given
	group *snapshot.PodGroup
	// strict is the group with a quorum that stands for all that it needs.
	strict *solve.Prepared

	pods []*member // all that are pending
	// loose and ties have a choice of them that starts the group.
	loose []*member
	ties  []*tie

	// keys are the node labels through which its pods and those on other nodes bear on each
	// other. Its pods can move within a domain of all of them and break no such rule.
	keys []string
	// plain is set if the relaxation is thought to have all its rules. No proof rests on that.
	plain bool
	// ordered is set if another pod can open a node to one of its own.
	ordered bool
	// prefers is set if it has preferences among the nodes that fit.
	prefers bool
	// enforced are its constraints that are left to the caller.
	enforced []string
}

// A member is a pending pod.
type member struct {
	need  *need
	pod   *snapshot.Pod
	shape int
	// certain is set if the group cannot start without it, or one like it in its place.
	certain bool
}

// A tie is some members that must share a domain.
type tie struct {
	path    []string // the keys that name it
	members []*member
}

// chosen returns the members that are to start the group.
func (n *need) chosen() []*member {
	members := slices.Clip(n.loose)
	for _, t := range n.ties {
		members = append(members, t.members...)
	}
	return members
}

func (n *need) read(keys ...string) {
	for _, key := range keys {
		if i, known := slices.BinarySearch(n.keys, key); !known {
			n.keys = slices.Insert(n.keys, i, key)
		}
	}
}

// A chooser picks the members of a need from its tree.
type chooser struct {
	*need
	problem *problem.Problem
	members [][]*member // by lot
}

// choose picks enough of a unit to reach its quorum. They join a tie, if one is given.
func (c chooser) choose(u *problem.Unit, in *tie, certain bool) {
	c.read(u.Required...)
	switch {
	case len(u.Required) == 0 || len(u.Bound) > 0: // bound members leave only some nodes eligible
	case in == nil && !slices.Contains(u.Required, hostname):
		in = &tie{path: u.Required}
		c.ties = append(c.ties, in)
	default:
		c.plain = false
	}
	picked := c.choosePods(u, certain)
	if in == nil {
		c.loose = append(c.loose, picked...)
	} else {
		in.members = append(in.members, picked...)
	}

	children := slices.DeleteFunc(slices.Concat(u.Runs...), func(child *problem.Unit) bool { return child.Weight == 0 })
	slices.SortStableFunc(children, func(a, b *problem.Unit) int { return a.Least*b.Weight - b.Least*a.Weight })
	spare := -u.Quorum
	for _, child := range children {
		spare += child.Weight
	}
	for weight := 0; weight < u.Quorum && len(children) > 0; children = children[1:] {
		// Any twin can stand for another.
		c.choose(children[0], in, certain && (children[0].Weight > spare || len(u.Runs) == 1))
		weight += children[0].Weight
	}
}

// choosePods returns the smallest pods of a unit that reach its quorum.
func (c chooser) choosePods(u *problem.Unit, certain bool) (picked []*member) {
	lots := u.Lots
	if u.Size > u.Quorum {
		sizes := sizesOf(c.problem.Shapes)
		lots = slices.SortedStableFunc(slices.Values(lots), func(a, b *problem.Lot) int { return cmp.Compare(sizes[a.Shape], sizes[b.Shape]) })
	}
	for _, lot := range lots {
		for i, m := range c.members[lot.ID][:min(len(lot.Pods), u.Quorum-len(picked))] {
			m.certain = certain && i < len(lot.Pods)-(u.Size-u.Quorum)
			picked, c.plain = append(picked, m), c.plain && m.certain
		}
	}
	return picked
}

// sizesOf returns, by shape, the sum of its shares of the largest request for each resource.
func sizesOf(shapes []problem.Shape) []float64 {
	sizes := make([]float64, len(shapes))
	for r := range shapes[0].Requests {
		largest := int64(1)
		for i := range shapes {
			largest = max(largest, shapes[i].Requests[r])
		}
		for i := range shapes {
			sizes[i] += float64(shapes[i].Requests[r]) / float64(largest)
		}
	}
	return sizes
}
