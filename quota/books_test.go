package quota_test

import (
	"math"

	"github.com/muster/muster/snapshot"
)

// books work out every amount afresh from the pods, by the formulas of the manual. They share no
// code with the library.
type books struct {
	*world
	pods []snapshot.Pod
}

type pair struct{ flavor, resource string }

const noLimit = math.MaxInt32

func orNoLimit(limit *int64) int64 {
	if limit == nil {
		return noLimit
	}
	return *limit
}

func (b books) quota(queue string, p pair) snapshot.Quota {
	for _, f := range b.queue(queue).Flavors {
		if f.Flavor == p.flavor {
			return f.Resources[p.resource]
		}
	}
	return snapshot.Quota{}
}

// pairs returns those that the queues list, which are the same for all.
func (b books) pairs() (pairs []pair) {
	for _, f := range b.queues[0].Flavors {
		for _, resource := range []string{cpu, gpu} {
			if _, ok := f.Resources[resource]; ok {
				pairs = append(pairs, pair{f.Flavor, resource})
			}
		}
	}
	return pairs
}

func (b books) total(queue string, p pair) int64 {
	total := b.quota(queue, p).Nominal
	for _, child := range b.queues {
		if child.Parent == queue {
			total += b.total(child.Name, p) - b.kept(child.Name, p)
		}
	}
	return total
}

func (b books) kept(queue string, p pair) int64 {
	return max(0, b.total(queue, p)-orNoLimit(b.quota(queue, p).Lend))
}

func uses(pod *snapshot.Pod, p pair) int64 {
	if pod.Charge == nil || pod.Terminating || pod.Charge.Flavors[p.resource] != p.flavor {
		return 0
	}
	return pod.Requests[p.resource]
}

func (b books) used(queue string, p pair) (used int64) {
	for i := range b.pods {
		if b.pods[i].Queue() == queue {
			used += uses(&b.pods[i], p)
		}
	}
	for _, child := range b.queues {
		if child.Parent == queue {
			used += max(0, b.used(child.Name, p)-b.kept(child.Name, p))
		}
	}
	return used
}

func (b books) available(queue string, p pair) int64 {
	total, kept, used, parent := b.total(queue, p), b.kept(queue, p), b.used(queue, p), b.queue(queue).Parent
	if parent == "" {
		return total - used
	}
	return max(0, kept-used) + min(b.available(parent, p), total-kept-max(0, used-kept)+orNoLimit(b.quota(queue, p).Borrow))
}

func (b books) borrows(queue string, pairs []pair) bool {
	for _, p := range pairs {
		if b.used(queue, p) > b.total(queue, p) {
			return true
		}
	}
	return false
}

func (b books) share(queue string) (share float64) {
	q, borrowed, lendable := b.queue(queue), map[string]int64{}, map[string]int64{}
	if q.Parent == "" {
		return 0
	}
	for _, p := range b.pairs() {
		borrowed[p.resource] += max(0, b.used(queue, p)-b.total(queue, p))
		lendable[p.resource] += books{world: b.world}.available(q.Parent, p)
	}
	weight := 1.0
	if q.Weight != nil {
		weight = *q.Weight
	}
	for resource, amount := range borrowed {
		if lendable[resource] > 0 {
			share = max(share, float64(amount)/(float64(lendable[resource])*weight))
		}
	}
	return share
}

// path returns a queue and those above it.
func (w *world) path(queue string) (path []string) {
	for ; queue != ""; queue = w.queue(queue).Parent {
		path = append(path, queue)
	}
	return path
}

// fitCount returns how many pods with some requests a node takes beside others.
func fitCount(node *snapshot.Node, pods []snapshot.Pod, requests snapshot.Resources) int {
	count := int64(noLimit)
	for resource, amount := range requests {
		free := node.Allocatable[resource]
		for i := range pods {
			if pods[i].Node == node.Name {
				free -= pods[i].Requests[resource]
			}
		}
		if amount > 0 {
			count = min(count, free/amount)
		}
	}
	return int(count)
}
