package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
)

// A nodeReport is what --explain says of one group.
type nodeReport struct {
	node string
	gang.NodeExplanation
	err error
}

// explain adds to a decision what the options ask to know of it. The snapshot must be
// as the decision saw it.
func (p *planner) explain(ctx context.Context, d *decision, prepared *gang.Prepared) {
	ctx, cancel := p.withTimeout(ctx)
	defer cancel()
	options := p.gangOptions()
	options.Enforced = slices.Concat(options.Enforced, d.result.Enforced) // the group's profile may add some
	solver := gang.New(options)
	if node := p.explainNode; node != "" {
		d.onNode = &nodeReport{node: node}
		d.onNode.NodeExplanation, d.onNode.err = solver.ExplainNode(ctx, p.snap, prepared, node)
	}
	refused := d.result.Verdict == muster.Unschedulable || d.result.Verdict == muster.Undecided
	if refused && p.output == "json" {
		// The refusal stands without a nearest node, so an error only leaves that out.
		d.nearest, _ = solver.NearestNode(ctx, p.snap, prepared, unplacedPod(&d.result.Explanation))
	}
}

// unplacedPod returns the pod that a refusal comes down to, or "".
func unplacedPod(e *gang.Explanation) string {
	for e.Pod == "" && e.Within != nil {
		e = e.Within
	}
	return e.Pod
}

// sentences has one for each set of alike pods, and one for the node's domain if that is too small.
func (r *nodeReport) sentences() (all []string) {
	switch {
	case r.err != nil:
		return []string{fmt.Sprintf("node %s cannot be judged: %v", r.node, r.err)}
	case len(r.Fits) == 0:
		return []string{fmt.Sprintf("node %s is not tried, since the group has too few pods that are ready", r.node)}
	}
	for _, fit := range r.Fits {
		all = append(all, fmt.Sprintf("node %s %s", r.node, fit.Message))
	}
	if r.Refusal != nil {
		all = append(all, fmt.Sprintf("the domain of node %s does not take the group: %s", r.node, r.Refusal.Message))
	}
	return all
}
