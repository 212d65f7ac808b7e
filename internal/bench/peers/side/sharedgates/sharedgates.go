// Package sharedgates lets kube-scheduler and Kueue be linked into one program.
//
// Each registers a gate named DynamicResourceAllocation in the same global table,
// and the second to do so panics. Importing this package keeps the first, which is
// that of Kubernetes. Kueue's topology code does not read it.
//
// Go initialises the packages whose imports are ready in order of path, so this one
// runs before both, as long as it imports nothing that they do not.
package sharedgates

import (
	"maps"

	"k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
)

const contested = "DynamicResourceAllocation"

func init() {
	feature.DefaultMutableFeatureGate = table{feature.DefaultMutableFeatureGate}
}

type table struct {
	featuregate.MutableVersionedFeatureGate
}

func (t table) AddVersioned(gates map[featuregate.Feature]featuregate.VersionedSpecs) error {
	if _, known := t.GetAllVersioned()[contested]; known {
		gates = maps.Clone(gates)
		delete(gates, contested)
	}
	return t.MutableVersionedFeatureGate.AddVersioned(gates)
}
