package kube

import (
	"math"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// An inventory holds what the model leaves out of the objects of resource.k8s.io.
// Only a [Tracker] writes it once they are loaded.
type inventory struct {
	// live is set if a controller makes the claims of templates, and pods must wait for it.
	live bool

	selectors map[string]*celSelector // by expression
	classes   map[string]*deviceClass
	serving   map[string]*deviceClass // by extended resource
	rules     []*deviceTaintRule
	pools     map[poolID]pool

	// These are of the slices that are current.
	conditions map[snapshot.DeviceID]bindingConditions
	doubtful   []doubtfulDevice
	doubts     map[snapshot.DeviceID][]string // the same, by name

	specs     map[string]*claimSpec // by JSON, so that equal ones are one pointer
	sources   map[*snapshot.ClaimSpec]*resourcev1.ResourceClaimSpec
	templates map[types.NamespacedName]*claim
	claims    map[types.NamespacedName]*claim

	sweepAbove   int // the number of sources and selectors that calls for a sweep
	usersAtSweep int // that of claims and classes at the last one
}

func newInventory() inventory {
	return inventory{
		selectors:  map[string]*celSelector{},
		classes:    map[string]*deviceClass{},
		serving:    map[string]*deviceClass{},
		pools:      map[poolID]pool{},
		conditions: map[snapshot.DeviceID]bindingConditions{},
		doubts:     map[snapshot.DeviceID][]string{},
		specs:      map[string]*claimSpec{},
		sources:    map[*snapshot.ClaimSpec]*resourcev1.ResourceClaimSpec{},
		templates:  map[types.NamespacedName]*claim{},
		claims:     map[types.NamespacedName]*claim{},
	}
}

type poolID struct{ driver, name string }

func poolOf(spec *resourcev1.ResourceSliceSpec) poolID { return poolID{spec.Driver, spec.Pool.Name} }

type pool struct {
	generation  int64    // the highest
	unsupported []string // what bears on all of its devices
}

type bindingConditions struct{ ready, failed []string }

// A doubtfulDevice has a feature that is not implemented. It fails the groups
// whose requests select it, whether or not they would have been given it.
type doubtfulDevice struct {
	pool        poolID
	device      *snapshot.Device
	unsupported []string
}

type deviceClass struct {
	snapshot.DeviceClass
	config      []resourcev1.DeviceClassConfiguration
	unsupported []string
	doubtful    []doubtfulDevice // those that it selects
}

// surveyDevices notes what must be known before any slice is converted.
func (l *loader) surveyDevices(f *findings) {
	inv := &l.catalog.inventory
	switch value := f.source.value.(type) {
	case *deviceTaintRule:
		f.requireIfUnderstood(value.Spec.Taint.Key != "", "spec.taint.key", "is missing")
		if value.Spec.DeviceSelector == nil {
			f.warnf("spec.deviceSelector", "is missing, so the rule taints no device")
		}
		rule := *value
		rule.unsupported = f.source.unsupportedFields()
		inv.rules = append(inv.rules, &rule)
	case *resourcev1.ResourceSlice:
		id, generation := poolOf(&value.Spec), value.Spec.Pool.Generation
		p := inv.pools[id]
		if generation > p.generation {
			p = pool{generation: generation}
		}
		if generation == p.generation {
			p.unsupported = union(p.unsupported, f.source.unsupportedInSlice(wholePool))
		}
		inv.pools[id] = p
	}
	f.warnOfHiddenDevices()
}

func (inv *inventory) noteDevice(id snapshot.DeviceID, device *snapshot.Device, source *resourcev1.Device, unsupported []string) {
	if len(source.BindingConditions)+len(source.BindingFailureConditions) > 0 {
		inv.conditions[id] = bindingConditions{source.BindingConditions, source.BindingFailureConditions}
	}
	if len(unsupported) > 0 {
		inv.doubtful = append(inv.doubtful, doubtfulDevice{poolID{id.Driver, id.Pool}, device, unsupported})
		inv.doubts[id] = unsupported
	}
}

func (l *loader) addDeviceClass(f *findings) {
	source, ok := f.source.value.(*resourcev1.DeviceClass)
	if !ok {
		return
	}
	inv := &l.catalog.inventory
	class := &deviceClass{config: source.Spec.Config, unsupported: f.source.unsupportedFields()}
	class.DeviceClass = snapshot.DeviceClass{
		Name:      source.Name,
		Selectors: inv.compile(f, "spec.selectors", source.Spec.Selectors),
		Resource:  ptr.Deref(source.Spec.ExtendedResourceName, ""),
		Created:   math.MaxInt64, // as one that is yet to be created
	}
	if created := source.CreationTimestamp; !created.IsZero() {
		class.Created = created.Unix()
	}
	for _, d := range inv.doubtful {
		if d.mayPass(class.Selectors) {
			class.doubtful = append(class.doubtful, d)
		}
	}
	inv.classes[source.Name] = class
	inv.serving[resourcev1.ResourceDeviceClassPrefix+source.Name] = class
	// Classes come in order of name, so of the latest the first stays.
	if rival := inv.serving[class.Resource]; class.Resource != "" && (rival == nil || rival.Created < class.Created) {
		inv.serving[class.Resource] = class
	}
	l.later(f.source, class.DeviceClass)
}

// compile compiles each expression once for all objects.
func (inv *inventory) compile(f *findings, field string, selectors []resourcev1.DeviceSelector) (compiled []snapshot.DeviceSelector) {
	for i, selector := range selectors {
		if selector.CEL == nil {
			f.requireIfUnderstood(false, item(field, i)+".cel", "is missing")
			continue
		}
		expression := selector.CEL.Expression
		if inv.selectors[expression] == nil {
			inv.selectors[expression] = compileSelector(expression)
		}
		compiled = append(compiled, inv.selectors[expression])
	}
	return compiled
}

// mayPass takes an error for a yes: the field that is unknown may be its cause.
func (d doubtfulDevice) mayPass(selectors []snapshot.DeviceSelector) bool {
	for _, selector := range selectors {
		if selected, err := selector.Selects(d.pool.driver, d.device); !selected {
			return err != nil
		}
	}
	return true
}

// unsupportedWith returns what stands in the way of a request for the class that
// has the given selectors of its own.
func (c *deviceClass) unsupportedWith(selectors []snapshot.DeviceSelector) []string {
	names := c.unsupported
	isNew := func(name string) bool { return !slices.Contains(names, name) }
	for _, d := range c.doubtful {
		if slices.ContainsFunc(d.unsupported, isNew) && d.mayPass(selectors) {
			names = union(names, d.unsupported)
		}
	}
	return names
}
