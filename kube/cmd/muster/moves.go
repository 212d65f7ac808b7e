package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/kube/internal/page"
	"github.com/muster/muster/move"
)

// jsonMoves is the part of a report that says which pods move.
type jsonMoves struct {
	// Moves are in an order in which the pods can be bound again.
	Moves           []jsonMove `json:"moves"`
	MovesLowerBound int        `json:"movesLowerBound"`
	Least           bool       `json:"least"`
}

type jsonMove struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	From      string `json:"from"`
	To        string `json:"to"`
	// Wave counts from 1.
	Wave   int         `json:"wave"`
	Claims []jsonClaim `json:"claims,omitempty"`
}

// jsonBlocker is a pod that may not move or has nowhere to go, or a budget that allows too few evictions.
type jsonBlocker struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod,omitempty"`
	Budget    string `json:"budget,omitempty"`
}

func newJSONBlocker(r *move.Refusal) *jsonBlocker {
	if r.Pod+r.Budget == "" {
		return nil
	}
	return &jsonBlocker{r.Namespace, r.Pod, r.Budget}
}

func newJSONMoves(result *move.Result) *jsonMoves {
	report := &jsonMoves{Moves: []jsonMove{}, MovesLowerBound: result.LowerBound.Moves, Least: result.Least}
	for i, wave := range result.Plan.Waves {
		from := map[[2]string]string{}
		for _, m := range wave.Moves {
			from[[2]string{m.Namespace, m.Pod}] = m.Node
		}
		for _, placement := range wave.Placements {
			namespace, claims := placement.Group.Namespace, map[string][]jsonClaim{}
			for _, claim := range placement.Claims {
				claims[claim.Pod] = append(claims[claim.Pod], newJSONClaim(claim))
			}
			for _, b := range placement.Bindings {
				report.Moves = append(report.Moves, jsonMove{namespace, b.Pod, from[[2]string{namespace, b.Pod}], b.Node, i + 1, claims[b.Pod]})
			}
		}
	}
	return report
}

// printMoves prints those of one wave, by the node that they leave.
func printMoves(out printer, wave move.Wave) {
	moves := slices.SortedFunc(slices.Values(wave.Moves), func(a, b move.Move) int {
		return cmp.Or(natural.Compare(a.Node, b.Node), strings.Compare(a.Namespace, b.Namespace), natural.Compare(a.Pod, b.Pod))
	})
	width := 0
	for _, m := range moves {
		width = max(width, len(whereabouts(m.Eviction)))
	}
	for _, m := range moves {
		where := "to " + m.To
		if m.To == m.Node {
			where = "restarts there"
		}
		out.linef("    %-*s  %s", width, whereabouts(m.Eviction), where)
	}
}

// printRoomMade prints the moves for a group, if there are any.
func printRoomMade(out printer, result *move.Result) {
	if result != nil && result.Cost.Moves > 0 {
		out.linef("  move")
		printMoves(out, result.Plan.Waves[0])
		out.linef("  cost: %s", describeMoves(result))
	}
}

// describeMoves gives their number, and what is proved of it.
func describeMoves(result *move.Result) string {
	if result.Least {
		return counted(result.Cost.Moves, "move") + ", which is the least"
	}
	return fmt.Sprintf("%s, and no plan has fewer than %d", counted(result.Cost.Moves, "move"), result.LowerBound.Moves)
}

func drawMoves(p *page.Change, plan *move.Plan) {
	for i, wave := range plan.Waves {
		for _, m := range wave.Moves {
			pod := page.Pod{Namespace: m.Namespace, Name: m.Pod, From: m.Node, To: m.To}
			if len(plan.Waves) > 1 {
				pod.Wave = i + 1
			}
			p.Moved = append(p.Moved, pod)
		}
	}
}
