package capacity

import (
	"fmt"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// An explainer says why needs were refused.
type explainer struct {
	*search
	// offersAlone is the sample without the nodes of the cluster.
	offersAlone *snapshot.Snapshot
	// others is set if some need does start.
	others bool
	// asked counts the refusals that were put to the solver.
	asked int
}

func (e *explainer) explain(n *need, verdict gang.Verdict) Outcome {
	o := Outcome{Result: gang.Result{Verdict: verdict, Plan: snapshot.Plan{Group: n.group}, Interrupted: e.meter.Err() != nil}}
	pods := len(n.chosen())
	o.Explanation = gang.Explanation{Group: n.group.Name, Need: pods, Counts: gang.Pods}
	if m := e.homeless(n, e.offered); m != nil {
		o.Explanation.Pod, o.NearestOffer = m.pod.Name, e.nearestOffer(m)
		o.Explanation.Message = fmt.Sprintf("no offer holds pod %q, and the cluster has no room for it", m.pod.Name)
		if verdict == gang.Undecided {
			o.Explanation.Message = fmt.Sprintf("no offer holds pod %q, and no room was found for it in the cluster", m.pod.Name)
		}
		if pods > 1 {
			o.Explanation.Message += " with the rest of its group"
		}
		if fit := o.NearestOffer; fit != nil {
			o.Explanation.Obstacles, o.Explanation.Shortages = fit.Obstacles, fit.Shortages
			o.Explanation.Message += fmt.Sprintf("; the nearest offer, %s, %s", fit.Node, fit.Message)
		}
		return o
	}
	if alone, ok := e.refusalAlone(n); ok {
		o.Explanation = alone
		o.Explanation.Message = "even with all that is offered, " + alone.Message
		return o
	}
	o.Explanation.Message = "no purchase within the limits of the offers lets it start"
	if verdict == gang.Undecided {
		o.Explanation.Message = "the search ended before it found a purchase that lets it start"
	}
	if e.others {
		o.Explanation.Message += " beside the groups that do"
	}
	return o
}

// refusalAlone returns the solver's reasons, if it refuses a need even with ample units and no other group.
func (e *explainer) refusalAlone(n *need) (gang.Explanation, bool) {
	const mostAsked, steps = 16, gang.DefaultBudget / 100
	units := e.ample([]*need{n})
	if e.asked++; units == nil || e.asked > mostAsked {
		return gang.Explanation{}, false
	}
	options := e.options
	options.Budget = steps
	result, err := gang.New(options).Solve(e.overtime, e.grown(units).snap, (*gang.Prepared)(n.strict))
	return result.Explanation, err == nil && result.Verdict == gang.Unschedulable
}

// nearestOffer returns nil if there is none, or if only the pod's group keeps it off the offers.
func (e *explainer) nearestOffer(m *member) *gang.Fit {
	if e.offersAlone == nil {
		e.offersAlone = e.sample.Fork()
		for node := range e.snap.Nodes() {
			e.offersAlone.RemoveNode(node.Name)
		}
	}
	pod := *m.pod
	pod.Group = ""
	alone, err := gang.Prepare(&snapshot.PodGroup{Namespace: pod.Namespace, Priority: pod.Priority, Pods: []snapshot.Pod{pod}})
	if err != nil { // it has a claim of its group
		return nil
	}
	fit, err := (*gang.Solver)(e.engine).NearestNode(e.overtime, e.offersAlone, alone, pod.Name)
	if err != nil || fit == nil {
		return nil
	}
	o, _, _ := e.findNode(fit.Node)
	fit.Node = o.Name
	return fit
}
