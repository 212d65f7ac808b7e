package kube

import (
	"regexp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube/internal/manifest"
)

// unimplementedFields are the features of resource.k8s.io that change an allocation
// and that the model lacks. Whether k8s.io/api has one depends on the release that
// is linked, so they are looked for in the document.
var unimplementedFields = []string{
	"derivedAttributes", "compatibilityGroups", "nodeAllocatableResourceMappings", "nodeAllocatableResources", "skipNodeOperations",
}

var (
	// noBearing matches the paths at which a field cannot change an allocation.
	noBearing = regexp.MustCompile(`^(spec\.)?metadata\.|^status\.(devices|conditions)\[|\.opaque\.parameters\.` +
		`|^spec\.partitionTypeAttribute$|^status\..*\.skipNodeOperations$`)
	// driversKey matches the paths that end in a name of a driver's choosing.
	driversKey = regexp.MustCompile(`\.(attributes|capacity|counters|requests|consumedCapacity)\.[^.]+$`)
	listIndex  = regexp.MustCompile(`\[\d+\]`)
)

// keepUnimplemented is judgeUnknown for an object of resource.k8s.io, all of which
// is a constraint.
func (o *object) keepUnimplemented(unknown []string, document []byte) {
	known := slices.DeleteFunc(manifest.Find(document, unimplementedFields), driversKey.MatchString)
	o.unknown = slices.DeleteFunc(union(unknown, known), func(path string) bool {
		return noBearing.MatchString(path) || slices.ContainsFunc(known, func(feature string) bool { return strings.HasPrefix(path, feature+".") })
	})
}

// warnOfHiddenDevices reports the unknown fields that may stand in place of a
// slice's devices or a claim's allocation. No group may then lead to the object.
func (f *findings) warnOfHiddenDevices() {
	for _, path := range f.source.unknown {
		switch kind := f.source.gvk.Kind; {
		case slices.Contains(unimplementedFields, f.source.fieldName(path)):
		case kind == "ResourceSlice" && !strings.HasPrefix(path, "spec.devices["), kind == "ResourceClaim" && !strings.HasPrefix(path, "spec."):
			f.warnf(path, "unknown field")
		}
	}
}

// requireIfUnderstood is require for a rule that an unknown field may satisfy in
// a later release. That field fails the groups concerned instead.
func (f *findings) requireIfUnderstood(ok bool, field, detail string) {
	f.require(ok || len(f.source.unknown) > 0, field, detail)
}

// fieldName returns the name under which a field of o is unsupported. Pods do not
// show which object it is in, so the name does. A driver repeats a field for
// every device, and all of those have one name.
func (o *object) fieldName(path string) string {
	if last := path[strings.LastIndexByte(path, '.')+1:]; slices.Contains(unimplementedFields, last) {
		return last
	}
	if slice, ok := o.value.(*resourcev1.ResourceSlice); ok {
		return o.gvk.Kind + "/" + slice.Spec.Driver + ":" + listIndex.ReplaceAllString(path, "[*]")
	}
	return o.gvk.Kind + "/" + o.value.GetName() + ":" + path
}

func (o *object) unsupportedFields() (names []string) {
	for _, path := range o.unknown {
		names = append(names, o.fieldName(path))
	}
	return names
}

// wholePool is the index of no device.
const wholePool = -1

// unsupportedInSlice returns what bears on one device alone, or on the whole pool.
// Counters tie a device to the others, so what it says of them bears on all.
func (o *object) unsupportedInSlice(device int) (names []string) {
	for _, path := range o.unknown {
		shared := !strings.HasPrefix(path, "spec.devices[") || strings.Contains(path, "].consumesCounters[")
		if shared && device == wholePool || !shared && strings.HasPrefix(path, item("spec.devices", device)) {
			names = append(names, o.fieldName(path))
		}
	}
	return names
}
