package convert

import (
	"math"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/cel"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A DeviceClass is a class of the model, with what its claims need beside.
type DeviceClass struct {
	snapshot.DeviceClass
	Config             []resourcev1.DeviceClassConfiguration
	unsupported        []string
	unsupportedDevices []unsupportedDevice // those that it selects
}

// AddClass files a class for the claims that name it, and returns it in the model.
func (inv *Inventory) AddClass(f *object.Findings, source *resourcev1.DeviceClass) snapshot.DeviceClass {
	class := &DeviceClass{Config: source.Spec.Config, unsupported: unsupportedFields(f.Source)}
	class.DeviceClass = snapshot.DeviceClass{
		Name:      source.Name,
		Selectors: inv.compile(f, "spec.selectors", source.Spec.Selectors),
		Resource:  ptr.Deref(source.Spec.ExtendedResourceName, ""),
		Created:   math.MaxInt64, // as one that is yet to be created
	}
	if created := source.CreationTimestamp; !created.IsZero() {
		class.Created = created.Unix()
	}
	for _, d := range inv.unsupportedDevices {
		if d.mayPass(class.Selectors) {
			class.unsupportedDevices = append(class.unsupportedDevices, d)
		}
	}
	inv.Classes[source.Name] = class
	inv.Serving[resourcev1.ResourceDeviceClassPrefix+source.Name] = class
	// Classes come in order of name, so of the latest the first stays.
	if rival := inv.Serving[class.Resource]; class.Resource != "" && (rival == nil || rival.Created < class.Created) {
		inv.Serving[class.Resource] = class
	}
	return class.DeviceClass
}

// ReplaceClasses takes all classes out, since they compete to serve a resource, and calls
// add. It returns the resources for which pods would see a difference.
func (inv *Inventory) ReplaceClasses(add func()) (resources []string) {
	served := inv.Serving
	inv.Classes, inv.Serving = map[string]*DeviceClass{}, map[string]*DeviceClass{}
	clear(inv.specs) // they have gates from their classes
	add()
	return differing(served, inv.Serving, func(a, b *DeviceClass) bool {
		return slices.Equal(a.unsupportedWith(nil), b.unsupportedWith(nil))
	})
}

// compile compiles each expression once for all objects.
func (inv *Inventory) compile(f *object.Findings, field string, selectors []resourcev1.DeviceSelector) (compiled []snapshot.DeviceSelector) {
	for i, selector := range selectors {
		if selector.CEL == nil {
			f.RequireIfUnderstood(false, object.Item(field, i)+".cel", "is missing")
			continue
		}
		expression := selector.CEL.Expression
		if inv.selectors[expression] == nil {
			inv.selectors[expression] = cel.Compile(expression)
		}
		compiled = append(compiled, inv.selectors[expression])
	}
	return compiled
}

// mayPass takes an error for a yes: the field that is unknown may be its cause.
func (d unsupportedDevice) mayPass(selectors []snapshot.DeviceSelector) bool {
	for _, selector := range selectors {
		if selected, err := selector.Selects(d.pool.driver, d.device); !selected {
			return err != nil
		}
	}
	return true
}

// unsupportedWith returns what stands in the way of a request for the class that
// has the given selectors of its own.
func (c *DeviceClass) unsupportedWith(selectors []snapshot.DeviceSelector) []string {
	names := c.unsupported
	isNew := func(name string) bool { return !slices.Contains(names, name) }
	for _, d := range c.unsupportedDevices {
		if slices.ContainsFunc(d.unsupported, isNew) && d.mayPass(selectors) {
			names = object.Union(names, d.unsupported)
		}
	}
	return names
}
