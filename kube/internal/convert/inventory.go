package convert

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/cel"
	"github.com/muster/muster/snapshot"
)

// An Inventory holds what the model leaves out of the objects of resource.k8s.io.
type Inventory struct {
	// Live is set if a controller makes the claims of templates, and pods must wait for it.
	Live bool

	selectors map[string]*cel.Selector // by expression
	Classes   map[string]*DeviceClass
	Serving   map[string]*DeviceClass // by extended resource
	rules     []*DeviceTaintRule
	pools     map[poolID]pool
	shared    sharedValues

	// These are of the slices that are current.
	Conditions         map[snapshot.DeviceID]BindingConditions
	unsupportedDevices []unsupportedDevice
	unsupportedByID    map[snapshot.DeviceID][]string // the same, by name

	specs     map[string]*claimSpec // by JSON, so that equal ones are one pointer
	Sources   map[*snapshot.ClaimSpec]*resourcev1.ResourceClaimSpec
	templates map[types.NamespacedName]*claim
	Claims    map[types.NamespacedName]*claim

	sweepAbove   int // the number of sources and selectors that calls for a sweep
	usersAtSweep int // that of claims and classes at the last one
}

func newInventory() Inventory {
	return Inventory{
		selectors:       map[string]*cel.Selector{},
		Classes:         map[string]*DeviceClass{},
		Serving:         map[string]*DeviceClass{},
		pools:           map[poolID]pool{},
		Conditions:      map[snapshot.DeviceID]BindingConditions{},
		unsupportedByID: map[snapshot.DeviceID][]string{},
		specs:           map[string]*claimSpec{},
		Sources:         map[*snapshot.ClaimSpec]*resourcev1.ResourceClaimSpec{},
		templates:       map[types.NamespacedName]*claim{},
		Claims:          map[types.NamespacedName]*claim{},
	}
}

type poolID struct{ driver, name string }

func poolOf(spec *resourcev1.ResourceSliceSpec) poolID { return poolID{spec.Driver, spec.Pool.Name} }

type pool struct {
	generation  int64               // the highest
	unsupported []string            // what bears on all of its devices
	noted       []snapshot.DeviceID // those that have conditions, or are unsupported
}

// BindingConditions say when a device is ready for its pod, or has failed to be.
type BindingConditions struct{ Ready, Failed []string }

// An unsupportedDevice has a feature that is not implemented. It fails the groups
// whose requests select it, whether or not they would have been given it.
type unsupportedDevice struct {
	pool        poolID
	device      *snapshot.Device
	unsupported []string
}

func (inv *Inventory) noteDevice(id snapshot.DeviceID, device *snapshot.Device, source *resourcev1.Device, unsupported []string) {
	in, hasConditions := poolID{id.Driver, id.Pool}, len(source.BindingConditions)+len(source.BindingFailureConditions) > 0
	if hasConditions {
		inv.Conditions[id] = BindingConditions{source.BindingConditions, source.BindingFailureConditions}
	}
	if len(unsupported) > 0 {
		inv.unsupportedDevices = append(inv.unsupportedDevices, unsupportedDevice{in, device, unsupported})
		inv.unsupportedByID[id] = unsupported
	}
	if hasConditions || len(unsupported) > 0 {
		p := inv.pools[in]
		p.noted = append(p.noted, id)
		inv.pools[in] = p
	}
}

// ReplacePool takes the slices of a pool out and calls add. It reports whether the pool
// had or has an unsupported device, in which case the classes must be replaced too.
func (inv *Inventory) ReplacePool(driver, name string, add func()) (anyUnsupported bool) {
	id, isUnsupported := poolID{driver, name}, func(d snapshot.DeviceID) bool { return inv.unsupportedByID[d] != nil }
	anyUnsupported = slices.ContainsFunc(inv.pools[id].noted, isUnsupported)
	if anyUnsupported {
		inv.unsupportedDevices = slices.DeleteFunc(inv.unsupportedDevices, func(d unsupportedDevice) bool { return d.pool == id })
	}
	for _, device := range inv.pools[id].noted {
		delete(inv.unsupportedByID, device)
		delete(inv.Conditions, device)
	}
	delete(inv.pools, id)
	add()
	return anyUnsupported || slices.ContainsFunc(inv.pools[id].noted, isUnsupported)
}

// Sweep drops the specs and selectors that nothing uses any more. It waits until
// they have doubled or their users have halved, which makes its cost constant for each.
func (inv *Inventory) Sweep() {
	if len(inv.pools) == 0 {
		inv.shared = sharedValues{}
	}
	users := len(inv.Claims) + len(inv.Classes)
	if len(inv.Sources)+len(inv.selectors) <= inv.sweepAbove && 2*users >= inv.usersAtSweep {
		return
	}
	sources, selectors := map[*snapshot.ClaimSpec]*resourcev1.ResourceClaimSpec{}, map[snapshot.DeviceSelector]bool{}
	keep := func(used []snapshot.DeviceSelector) {
		for _, selector := range used {
			selectors[selector] = true
		}
	}
	for _, class := range inv.Classes {
		keep(class.Selectors)
	}
	for _, c := range inv.Claims {
		sources[c.Spec] = inv.Sources[c.Spec]
		for _, request := range c.Spec.Requests {
			keep(request.Selectors)
			for _, alternative := range request.FirstAvailable {
				keep(alternative.Selectors)
			}
		}
	}
	maps.DeleteFunc(inv.specs, func(_ string, spec *claimSpec) bool { return sources[&spec.ClaimSpec] == nil })
	maps.DeleteFunc(inv.selectors, func(_ string, selector *cel.Selector) bool { return !selectors[selector] })
	inv.Sources, inv.sweepAbove = sources, 2*(len(inv.Claims)+len(inv.selectors))
	inv.usersAtSweep = users
}
