// Package convert turns single objects into the model: nodes, pods, budgets, and the
// slices, classes and claims of devices. What one object needs of others, such as the
// class of a pod, it looks up in a [Catalog]. It knows nothing of groups.
package convert

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A Catalog holds the objects that pods refer to or are changed by.
type Catalog struct {
	priorities     map[string]priorityClass // by class; "" is the global default
	runtimeClasses map[string]*nodev1.RuntimeClass
	limitRanges    map[string][]*corev1.LimitRange // by namespace

	claims         map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes        map[string]*corev1.PersistentVolume
	storageClasses map[string]*storagev1.StorageClass
	defaultStorage *storagev1.StorageClass
	boundVolumes   map[string]int // how many claims are bound to each
	drivers        map[string]csiDriver

	Inventory     Inventory
	nodeResources map[string]int // how many nodes have some of each

	// Reads is told of each entry that is looked up, whether or not it is there.
	Reads *object.Reads
}

// NewCatalog returns one that has only the built-in priority classes.
func NewCatalog() *Catalog {
	return &Catalog{
		priorities: map[string]priorityClass{
			"system-cluster-critical": {value: 2 * MaxUserPriority},
			"system-node-critical":    {value: 2*MaxUserPriority + 1000},
		},
		runtimeClasses: map[string]*nodev1.RuntimeClass{},
		limitRanges:    map[string][]*corev1.LimitRange{},
		claims:         map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		volumes:        map[string]*corev1.PersistentVolume{},
		storageClasses: map[string]*storagev1.StorageClass{},
		boundVolumes:   map[string]int{},
		drivers:        map[string]csiDriver{},
		Inventory:      newInventory(),
		nodeResources:  map[string]int{},
	}
}

// Remove takes out an object of a kind whose objects are added one by one.
func (c *Catalog) Remove(r object.Ref) {
	switch r.Kind {
	case "PersistentVolume":
		delete(c.volumes, r.Name)
	case "PersistentVolumeClaim":
		c.removeVolumeClaim(r.NamespacedName())
	}
}

// Replace takes from fresh all that it has of a kind in which one object bears on the
// others, as a default does. It returns what those who read the kind must read again.
func (c *Catalog) Replace(kind string, fresh *Catalog) (changed []object.Ref) {
	switch kind {
	case "PriorityClass":
		for _, name := range differing(c.priorities, fresh.priorities, func(a, b priorityClass) bool { return a == b }) {
			changed = append(changed, object.Ref{Kind: kind, Name: name})
		}
		c.priorities = fresh.priorities
		return changed
	case "CSIDriver":
		for _, name := range differing(c.drivers, fresh.drivers, func(a, b csiDriver) bool { return a == b }) {
			changed = append(changed, object.Ref{Kind: kind, Name: name})
		}
		c.drivers = fresh.drivers
		return changed
	case "StorageClass":
		c.storageClasses, c.defaultStorage = fresh.storageClasses, fresh.defaultStorage
	case "DeviceTaintRule":
		c.Inventory.rules = fresh.Inventory.rules
	}
	return []object.Ref{{Kind: kind}}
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

// CountResources adds a node to the counts or, with a negative step, takes it off.
// It returns the resources that it was the first or the last to have.
func (c *Catalog) CountResources(node snapshot.Node, step int) (flipped []string) {
	for name, amount := range node.Allocatable {
		if amount == 0 {
			continue
		}
		before := c.nodeResources[name]
		c.nodeResources[name] = before + step
		if before == 0 || before+step == 0 {
			flipped = append(flipped, name)
		}
		if before+step == 0 {
			delete(c.nodeResources, name)
		}
	}
	return flipped
}

// Missing returns the gate of a pod that needs an object which is not there.
func Missing(kind, name string) string { return fmt.Sprintf("missing %s %q", kind, name) }
