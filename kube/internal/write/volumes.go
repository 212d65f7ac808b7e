package write

import "github.com/muster/muster/snapshot"

// addVolumes gives each outcome the volume bindings of the claims that its bound pods mount.
func addVolumes(outcomes []Outcome, plan snapshot.Plan) {
	if len(plan.Volumes) == 0 {
		return
	}
	outcomeOf := map[string]int{}
	for i := range outcomes {
		for k := range outcomes[i].Bindings {
			outcomeOf[outcomes[i].Bindings[k].Name] = i
		}
	}
	users := map[string]map[int]bool{} // by claim
	for _, b := range plan.Volumes {
		users[b.Claim] = map[int]bool{}
	}
	for queue := []*snapshot.PodGroup{plan.Group}; len(queue) > 0; queue = append(queue[1:], queue[0].Subgroups...) {
		for pod := range queue[0].Members() {
			i, bound := outcomeOf[pod.Name]
			for k := 0; bound && pod.Constraints != nil && k < len(pod.Constraints.Mounts); k++ {
				if of := users[pod.Constraints.Mounts[k].ClaimName(pod.Name)]; of != nil {
					of[i] = true
				}
			}
		}
	}
	for _, b := range plan.Volumes {
		for i := range users[b.Claim] {
			outcomes[i].Volumes = append(outcomes[i].Volumes, b)
		}
	}
}
