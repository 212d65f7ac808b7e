package group

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
)

const maxRank = 1<<30 - 1 // the model's

// The labels that rank the workers of a Ray group.
const (
	RayReplicaIndex = "ray.io/worker-group-replica-index"
	RayHostIndex    = "ray.io/replica-host-index"
)

// rank gives the members of p the ranks that their labels state, if all have
// one and no two the same. Segments need ranks, so failing that it chooses some.
func (as *Assembler) rank(p *Part) {
	if p.name == "" && len(p.Topology.Segments) == 0 {
		return // a pod on its own has no neighbours
	}
	ranks, stated := statedRanks(p.Members)
	assigned := stated && assignRanks(p, ranks)
	if assigned || len(p.Topology.Segments) == 0 {
		return
	}
	taken := as.rankBound(p)
	next := 0
	for _, m := range slices.SortedFunc(slices.Values(p.Members), compareNames) {
		if m.IsPending() {
			for taken[next] {
				next++
			}
			m.Rank, taken[next] = new(next), true
		}
	}
}

// compareNames puts worker-9 before worker-10.
func compareNames(a, b *Member) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

func statedRanks(members []*Member) (ranks []int64, ok bool) {
	ranks = make([]int64, len(members))
	perJob := int64(0)
	for i, m := range members {
		index, err := strconv.ParseInt(indexOf(m), 10, 32)
		offset, offsetErr := strconv.ParseInt(cmp.Or(m.Annotations["kueue.x-k8s.io/pod-index-offset"], "0"), 10, 32)
		if err != nil || offsetErr != nil || index < offset || index-offset > maxRank {
			return nil, false
		}
		ranks[i], perJob = index-offset, max(perJob, index-offset+1)
	}
	for i, m := range members {
		job, err := strconv.ParseInt(replicaOf(m), 10, 32)
		ranks[i] += job * perJob
		if err != nil || job < 0 || ranks[i] > maxRank {
			return nil, false
		}
	}
	return ranks, true
}

// replicaOf returns the number of the replica, such as a Job, within which a pod has its index.
func replicaOf(m *Member) string {
	if _, ofSeveralHosts := m.Labels[RayHostIndex]; ofSeveralHosts {
		return m.Labels[RayReplicaIndex]
	}
	return cmp.Or(m.Labels["jobset.sigs.k8s.io/job-index"], "0")
}

func indexOf(m *Member) string {
	if label := m.Annotations["kueue.x-k8s.io/pod-group-pod-index-label"]; label != "" {
		return m.Labels[label]
	}
	return cmp.Or(
		m.Labels["kueue.x-k8s.io/pod-group-pod-index"],
		m.Labels[batchv1.JobCompletionIndexAnnotation],
		m.Annotations[batchv1.JobCompletionIndexAnnotation],
		m.Labels["training.kubeflow.org/replica-index"],
		m.Labels["leaderworkerset.sigs.k8s.io/worker-index"],
		m.Labels["volcano.sh/task-index"],
		m.Labels[RayHostIndex],
		m.Labels[RayReplicaIndex],
		m.Labels[appsv1.PodIndexLabel],
	)
}

// assignRanks reports whether the ranks are distinct, and changes nothing if not.
// Under segments a terminating pod yields its rank, and with it its membership,
// to the pod that replaces it.
func assignRanks(p *Part, ranks []int64) bool {
	holders := make(map[int64]*Member, len(ranks))
	for i, m := range p.Members {
		switch holder := holders[ranks[i]]; {
		case holder == nil || holder.Terminating && len(p.Topology.Segments) > 0:
			holders[ranks[i]] = m
		case !m.Terminating || len(p.Topology.Segments) == 0:
			return false
		}
	}
	for i, m := range p.Members {
		if holders[ranks[i]] == m {
			m.Rank = new(int(ranks[i]))
		} else {
			m.Group, m.GroupMinCount = "", 0
		}
	}
	return true
}

// rankBound ranks the bound members so that each segment lies in one domain: in
// order of domain, starting a new segment wherever its domain changes.
func (as *Assembler) rankBound(p *Part) (taken map[int]bool) {
	domains := map[*Member][]string{}
	var bound []*Member
	for _, m := range p.Members {
		if !m.IsPending() {
			bound, domains[m] = append(bound, m), as.segmentDomains(p, m.Node)
		}
	}
	slices.SortFunc(bound, func(a, b *Member) int { return cmp.Or(slices.Compare(domains[a], domains[b]), compareNames(a, b)) })
	taken = map[int]bool{}
	next := 0
	for i, m := range bound {
		for level, segment := range p.Topology.Segments {
			if i > 0 && domains[m][level] != domains[bound[i-1]][level] {
				next += (segment.Size - next%segment.Size) % segment.Size
				break
			}
		}
		m.Rank, taken[next] = new(next), true
		next++
	}
	return taken
}

// segmentDomains names the node's domain for each of p's segments.
func (as *Assembler) segmentDomains(p *Part, name string) []string {
	domains := make([]string, len(p.Topology.Segments))
	node, found := as.FindNode(name)
	if !found {
		return domains
	}
	for s, segment := range p.Topology.Segments {
		above := p.Topology.Levels[:max(slices.Index(p.Topology.Levels, segment.Key), 0)]
		for _, label := range append(slices.Clip(above), segment.Key) {
			domains[s] += strconv.Quote(node.Labels[label])
		}
	}
	return domains
}
