package kube

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/snapshot"
)

// table converts all the objects of a kind in which one bears on the others, as a
// default does.
func (v *revision) table() {
	l := newLoader(newCatalog())
	for _, o := range v.all(v.of.kind) {
		_ = v.run(o, l.survey, l.surveyDevices, l.catalog.add) // what was read of it holds
	}
	switch c, fresh := v.catalog, l.catalog; v.of.kind {
	case "PriorityClass":
		for _, name := range differing(c.priorities, fresh.priorities, func(a, b priorityClass) bool { return a == b }) {
			v.touch(ref{kind: v.of.kind, name: name})
		}
		c.priorities = fresh.priorities
		return
	case "CSINode":
		if maps.Equal(c.limitedDrivers, fresh.limitedDrivers) {
			return
		}
		c.limitedDrivers = fresh.limitedDrivers
	case "StorageClass":
		c.storageClasses, c.defaultStorage = fresh.storageClasses, fresh.defaultStorage
	case "DeviceTaintRule":
		c.inventory.rules = fresh.inventory.rules
	case "Topology":
		v.hierarchies = l.hierarchies
		for name, l := range l.limits {
			v.state(ref{kind: kindLimit, name: name}, limit{name, l})
		}
	}
	v.touch(v.of)
}

// differing returns the keys that one map lacks, or has another value for.
func differing[V any](a, b map[string]V, equal func(V, V) bool) (keys []string) {
	for key, value := range a {
		if other, found := b[key]; !found || !equal(value, other) {
			keys = append(keys, key)
		}
	}
	for key := range b {
		if _, found := a[key]; !found {
			keys = append(keys, key)
		}
	}
	return keys
}

// loneObject converts an object that depends on no other.
func (v *revision) loneObject() {
	o := v.object(v.of)
	switch v.of.kind {
	case "Node":
		v.node(o)
		return
	case "Namespace":
		if o != nil {
			v.state(v.of, newNamespace(v.of.name, o.value.GetLabels()))
		} else if v.population[v.of.name] > 0 {
			v.state(v.of, newNamespace(v.of.name, nil))
		}
		return
	case "PersistentVolume":
		delete(v.catalog.volumes, v.of.name)
	case "PersistentVolumeClaim":
		delete(v.catalog.claims, v.of.namespacedName())
	}
	if o != nil {
		v.catalog.add(&findings{source: o})
	}
	v.touch(v.of)
}

func (v *revision) node(o *object) {
	var node snapshot.Node
	if o != nil {
		source, _ := o.value.(*corev1.Node)
		if v.run(o, func(f *findings) { node = f.node(source) }) == nil {
			v.state(v.of, node)
		} else {
			node = snapshot.Node{}
		}
	}
	old, _ := v.written[v.of].(snapshot.Node)
	for _, name := range append(v.catalog.countResources(node, +1), v.catalog.countResources(old, -1)...) {
		v.touch(ref{kind: kindResource, name: name})
	}
	if old.Name != node.Name || !maps.Equal(old.Labels, node.Labels) {
		v.touch(v.of)
	}
}

// pool converts the slices of a pool together, since the latest outdates the rest.
func (v *revision) pool() {
	inv, l := &v.catalog.inventory, newLoader(v.catalog)
	doubted := v.dropPool()
	var sources []*object
	for _, r := range slices.SortedFunc(maps.Keys(v.slices[v.of]), ref.compare) {
		v.reads.note(ref{kind: "DeviceTaintRule"})
		sources = append(sources, v.object(r))
		l.surveyDevices(&findings{source: v.object(r)})
	}
	for _, o := range sources {
		err := v.run(o, l.addSlice)
		slice, _ := l.additions[len(l.additions)-1].fact.(snapshot.Slice)
		if err == nil {
			v.state(ref{kind: "ResourceSlice", name: slice.Name}, slice)
		}
		for i := range slice.Devices {
			id := snapshot.DeviceID{Driver: slice.Driver, Pool: slice.Pool, Device: slice.Devices[i].Name}
			v.poolDevices[v.of], doubted = append(v.poolDevices[v.of], id), doubted || inv.doubts[id] != nil
		}
	}
	if doubted {
		v.due.add(stageClasses, ref{})
	}
}

// dropPool takes a pool out of the inventory, and reports whether any of its
// devices was doubtful.
func (v *revision) dropPool() (doubted bool) {
	inv, id := &v.catalog.inventory, poolID{v.of.namespace, v.of.name}
	for _, device := range v.poolDevices[v.of] {
		doubted = doubted || inv.doubts[device] != nil
		delete(inv.doubts, device)
		delete(inv.conditions, device)
	}
	if doubted {
		inv.doubtful = slices.DeleteFunc(inv.doubtful, func(d doubtfulDevice) bool { return d.pool == id })
	}
	delete(inv.pools, id)
	delete(v.poolDevices, v.of)
	return doubted
}

// classes converts all device classes, which compete to serve a resource.
func (v *revision) classes() {
	inv, l := &v.catalog.inventory, newLoader(v.catalog)
	served := inv.serving
	inv.classes, inv.serving = map[string]*deviceClass{}, map[string]*deviceClass{}
	clear(inv.specs) // they have gates from their classes
	for _, o := range v.all("DeviceClass") {
		if v.run(o, l.addDeviceClass) == nil {
			v.state(ref{kind: "DeviceClass", name: o.value.GetName()}, inv.classes[o.value.GetName()].DeviceClass)
		}
	}
	for _, name := range differing(served, inv.serving, func(a, b *deviceClass) bool {
		return slices.Equal(a.unsupportedWith(nil), b.unsupportedWith(nil))
	}) {
		v.touch(ref{kind: kindResource, name: name})
	}
	v.touch(ref{kind: "DeviceClass"})
}

func (v *revision) claim() {
	inv, name := &v.catalog.inventory, v.of.namespacedName()
	old := inv.claims[name]
	delete(inv.claims, name)
	if o := v.assumedClaim(); o != nil {
		v.reads.note(ref{kind: "DeviceClass"})
		l := newLoader(v.catalog)
		err := v.run(o, l.addClaim)
		converted, _ := l.additions[0].fact.(snapshot.Claim)
		if err != nil { // no more pods may use it, but its devices stay taken
			inv.claims[name].gates, converted.Spec = []string{err.Error()}, &snapshot.ClaimSpec{}
			clear(inv.specs) // or an equal claim would share the spec and not the fault
		}
		v.state(v.of, converted)
	}
	if !reflect.DeepEqual(old, inv.claims[name]) {
		v.touch(v.of)
	}
}

// budget charges a budget for the evictions that its status cannot show yet.
func (v *revision) budget() {
	o := v.object(v.of)
	if o == nil {
		return
	}
	var budget snapshot.DisruptionBudget
	source, _ := o.value.(*disruptionBudget)
	if v.run(o, func(f *findings) { budget = f.budget(source) }) != nil {
		return
	}
	v.reads.note(ref{kind: kindEvictions, namespace: v.of.namespace})
	for victim := range v.evicted[v.of.namespace] {
		v.reads.note(victim)
		if budget.Allowed > 0 && budget.Covers(&snapshot.Pod{Namespace: victim.namespace, Name: victim.name, Labels: v.observedPod(victim).Labels}) {
			budget.Allowed--
		}
	}
	v.state(v.of, budget)
}

// sweep drops the specs and selectors that nothing uses any more. It waits until
// they have doubled or their users have halved, which makes its cost constant for each.
func (inv *inventory) sweep() {
	users := len(inv.claims) + len(inv.classes)
	if len(inv.sources)+len(inv.selectors) <= inv.sweepAbove && 2*users >= inv.usersAtSweep {
		return
	}
	sources, selectors := map[*snapshot.ClaimSpec]*resourcev1.ResourceClaimSpec{}, map[snapshot.DeviceSelector]bool{}
	keep := func(used []snapshot.DeviceSelector) {
		for _, selector := range used {
			selectors[selector] = true
		}
	}
	for _, class := range inv.classes {
		keep(class.Selectors)
	}
	for _, c := range inv.claims {
		sources[c.spec] = inv.sources[c.spec]
		for _, request := range c.spec.Requests {
			keep(request.Selectors)
			for _, alternative := range request.FirstAvailable {
				keep(alternative.Selectors)
			}
		}
	}
	maps.DeleteFunc(inv.specs, func(_ string, spec *claimSpec) bool { return sources[&spec.ClaimSpec] == nil })
	maps.DeleteFunc(inv.selectors, func(_ string, selector *celSelector) bool { return !selectors[selector] })
	inv.sources, inv.sweepAbove = sources, 2*(len(inv.claims)+len(inv.selectors))
	inv.usersAtSweep = users
}
