package kube

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/snapshot"
)

// A catalog holds the objects that pods refer to or are changed by.
type catalog struct {
	priorities     map[string]priorityClass // by class; "" is the global default
	runtimeClasses map[string]*nodev1.RuntimeClass
	limitRanges    map[string][]*corev1.LimitRange // by namespace

	claims         map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumes        map[string]*corev1.PersistentVolume
	storageClasses map[string]*storagev1.StorageClass
	defaultStorage *storagev1.StorageClass
	limitedDrivers map[string]bool // CSI drivers with a limit on some node

	inventory     inventory
	nodeResources map[string]int // how many nodes have some of each

	// reads is told of each entry that is looked up, whether or not it is there.
	reads *reads
}

func newCatalog() *catalog {
	return &catalog{
		priorities: map[string]priorityClass{
			"system-cluster-critical": {value: 2 * maxUserPriority},
			"system-node-critical":    {value: 2*maxUserPriority + 1000},
		},
		runtimeClasses: map[string]*nodev1.RuntimeClass{},
		limitRanges:    map[string][]*corev1.LimitRange{},
		claims:         map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		volumes:        map[string]*corev1.PersistentVolume{},
		storageClasses: map[string]*storagev1.StorageClass{},
		limitedDrivers: map[string]bool{},
		inventory:      newInventory(),
		nodeResources:  map[string]int{},
	}
}

// add files the source of f, if it is of a kind that pods depend on.
func (c *catalog) add(f *findings) {
	switch value := f.source.value.(type) {
	case *schedulingv1.PriorityClass:
		c.addPriorityClass(f, value)
	case *nodev1.RuntimeClass:
		if value.Overhead != nil {
			f.checkQuantities("overhead.podFixed", value.Overhead.PodFixed)
		}
		c.runtimeClasses[value.Name] = value
	case *corev1.LimitRange:
		f.checkLimitRange(value)
		c.limitRanges[value.Namespace] = append(c.limitRanges[value.Namespace], value)
	case *corev1.PersistentVolumeClaim:
		c.claims[types.NamespacedName{Namespace: value.Namespace, Name: value.Name}] = value
	case *corev1.PersistentVolume:
		c.volumes[value.Name] = value
	case *storagev1.StorageClass:
		c.addStorageClass(value)
	case *storagev1.CSINode:
		for _, driver := range value.Spec.Drivers {
			if driver.Allocatable != nil && driver.Allocatable.Count != nil {
				c.limitedDrivers[driver.Name] = true
			}
		}
	}
}

// countResources adds a node to the counts or, with a negative step, takes it off.
// It returns the resources that it was the first or the last to have.
func (c *catalog) countResources(node snapshot.Node, step int) (flipped []string) {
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

// addStorageClass takes the newest of several defaults, as admission does.
func (c *catalog) addStorageClass(class *storagev1.StorageClass) {
	c.storageClasses[class.Name] = class
	isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	if isDefault && (c.defaultStorage == nil || c.defaultStorage.CreationTimestamp.Before(&class.CreationTimestamp)) {
		c.defaultStorage = class
	}
}

func (f *findings) checkLimitRange(limits *corev1.LimitRange) {
	for i, limit := range limits.Spec.Limits {
		field := item("spec.limits", i)
		f.checkQuantities(field+".default", limit.Default)
		f.checkQuantities(field+".defaultRequest", limit.DefaultRequest)
		f.checkQuantities(field+".max", limit.Max)
		f.checkQuantities(field+".min", limit.Min)
	}
}

// missing returns the gate of a pod that needs an object which is not there.
func missing(kind, name string) string { return fmt.Sprintf("missing %s %q", kind, name) }
