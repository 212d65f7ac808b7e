package move

import (
	"fmt"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/room"
	"github.com/muster/muster/snapshot"
)

func pinned(pod *snapshot.Pod, reason string) *Refusal {
	message := fmt.Sprintf("pod %q on node %q cannot move: %s", fullName(pod), pod.Node, reason)
	return &Refusal{Message: message, Namespace: pod.Namespace, Pod: pod.Name}
}

func overdrawn(b *room.Budget, needed int) *Refusal {
	message := fmt.Sprintf("the disruption budget %q allows %s, and %d of its pods would have to move", podName{b.Namespace, b.Name}, counted(b.Allowed, "eviction"), needed)
	return &Refusal{Message: message, Namespace: b.Namespace, Budget: b.Name}
}

// nowhere names the first of some pods that found no place, and says what the solver has against them in a draft.
func (d *draft) nowhere(homeless []*mover) *Refusal {
	r := d.requestsOf(homeless)[0]
	refusal := &Refusal{Namespace: r[0].Namespace, Pod: r[0].Name}
	var why string
	prepared, err := gang.Prepare(d.groupOf(d.now, r))
	if err == nil {
		var result gang.Result
		result, err = d.solver(chainShare).Solve(d.meter.Context(), d.now, prepared)
		if err == nil && result.Verdict != gang.Scheduled {
			why = ": " + result.Explanation.Message
		}
	}
	if err != nil {
		why = ": " + err.Error()
	}
	refusal.Message = fmt.Sprintf("pod %q from node %q has nowhere to go%s", fullName(r[0].Pod), r[0].Node, why)
	return refusal
}

// refused returns the result of a search that found no plan. Refusal is what its first attempt ran into, if that is known.
func refused(proved bool, refusal *Refusal) Result {
	r := Result{Verdict: gang.Unschedulable, Refusal: Refusal{Message: "no moves that are allowed would do"}}
	if refusal != nil {
		r.Refusal = *refusal
	}
	if !proved {
		r.Verdict, r.Refusal.Message = gang.Undecided, "the search found no moves, and no proof that there are none"
		if refusal != nil {
			r.Refusal.Message += "; in its first attempt, " + refusal.Message
		}
	}
	return r
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
