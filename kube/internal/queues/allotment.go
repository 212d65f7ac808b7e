package queues

import (
	"maps"
	"slices"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// An allotment is a queue of Volcano or KAI. Unlike those of the model, its amounts include its
// children's, and the top of its tree has the whole cluster.
type allotment struct {
	snapshot.Queue // without Flavors
	source         *object.Object
	// A resource that limit lacks has none, and one that the others lack is zero.
	deserved, guaranteed, limit snapshot.Resources
	children                    []*allotment
}

// plant returns copies of some allotments as a tree, under a root that is made if they lack it.
func (f *Forest) plant(given map[string]*allotment, root string) *allotment {
	all := map[string]*allotment{root: {Queue: snapshot.Queue{Name: root}}}
	parents := map[string]string{}
	for name, a := range given {
		all[name], parents[name] = new(*a), a.Parent
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		a := all[name]
		a.deserved, a.guaranteed, a.limit = cloned(a.deserved), cloned(a.guaranteed), cloned(a.limit)
		switch {
		case name == root:
			a.Parent = ""
			continue
		case a.Parent == "":
			a.Parent = root
		case all[a.Parent] == nil || a.Parent != root && inCycle(name, parents):
			f.warn(a.source, "spec", "has a parent that is missing or lies below it, so it admits nothing")
			a.Parent, a.Suspended = root, true
		}
		all[a.Parent].children = append(all[a.Parent].children, a)
	}
	return all[root]
}

func cloned(amounts snapshot.Resources) snapshot.Resources {
	copied := snapshot.Resources{}
	maps.Copy(copied, amounts)
	return copied
}

// each visits a and all below it, parents first.
func (a *allotment) each(visit func(*allotment)) {
	visit(a)
	for _, child := range a.children {
		child.each(visit)
	}
}

// capacityOf returns what the nodes have of a resource. If that is none, devices may serve it, and
// it is left to them to run out.
func capacityOf(cluster snapshot.Resources, resource string) int64 {
	const ample = 1 << 40
	if cluster[resource] == 0 {
		return ample
	}
	return cluster[resource]
}

// addTree adds the queues of a tree, with quotas for some resources.
func (f *Forest) addTree(root *allotment, resources []string, cluster snapshot.Resources) {
	root.each(func(a *allotment) { a.Flavors = []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{}}} })
	for _, resource := range resources {
		root.deserved[resource] = capacityOf(cluster, resource)
		root.convert(resource)
	}
	root.each(func(a *allotment) { f.Queues = append(f.Queues, a.Queue) })
}

// convert gives a and those below it their quota of a resource. It returns what a deserves and is
// guaranteed, with its children.
func (a *allotment) convert(resource string) (deserved, guaranteed int64) {
	var below, keptBelow int64
	for _, child := range a.children {
		d, g := child.convert(resource)
		below, keptBelow = min(below+d, snapshot.Unlimited), min(keptBelow+g, snapshot.Unlimited)
	}
	deserved, listed := a.deserved[resource]
	if !listed {
		deserved = below
	}
	guaranteed = max(a.guaranteed[resource], keptBelow)
	if a.Parent != "" {
		deserved = max(deserved, guaranteed)
	}
	var quota snapshot.Quota
	if limit, limited := a.limit[resource]; limited {
		deserved, guaranteed = min(deserved, limit), min(guaranteed, limit)
		quota.Borrow = new(limit - deserved)
	}
	quota.Nominal = deserved - below
	if guaranteed > keptBelow && a.Parent != "" {
		quota.Lend, quota.Floor = new(deserved-guaranteed), guaranteed-keptBelow
	}
	a.Flavors[0].Resources[resource] = quota
	return deserved, guaranteed
}
