package convert

import (
	"regexp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube/internal/object"
)

// UnimplementedFields are the features of resource.k8s.io that change an allocation
// and that the model lacks. Whether k8s.io/api has one depends on the release that
// is linked, so they are looked for in the document.
var UnimplementedFields = []string{
	"derivedAttributes", "compatibilityGroups", "nodeAllocatableResourceMappings", "nodeAllocatableResources", "skipNodeOperations",
}

// warnOfHiddenDevices reports the unknown fields that may stand in place of a
// slice's devices or a claim's allocation. No group may then lead to the object.
func warnOfHiddenDevices(f *object.Findings) {
	for _, path := range f.Source.Unknown {
		switch kind := f.Source.GVK.Kind; {
		case slices.Contains(UnimplementedFields, fieldName(f.Source, path)):
		case kind == "ResourceSlice" && !strings.HasPrefix(path, "spec.devices["), kind == "ResourceClaim" && !strings.HasPrefix(path, "spec."):
			f.Warnf(path, "unknown field")
		}
	}
}

// fieldName returns the name under which a field of o is unsupported. Pods do not
// show which object it is in, so the name does. A driver repeats a field for
// every device, and all of those have one name.
func fieldName(o *object.Object, path string) string {
	if last := path[strings.LastIndexByte(path, '.')+1:]; slices.Contains(UnimplementedFields, last) {
		return last
	}
	if slice, ok := o.Value.(*resourcev1.ResourceSlice); ok {
		return o.GVK.Kind + "/" + slice.Spec.Driver + ":" + listIndex.ReplaceAllString(path, "[*]")
	}
	return o.GVK.Kind + "/" + o.Value.GetName() + ":" + path
}

func unsupportedFields(o *object.Object) (names []string) {
	for _, path := range o.Unknown {
		names = append(names, fieldName(o, path))
	}
	return names
}

// wholePool is the index of no device.
const wholePool = -1

// unsupportedInSlice returns what bears on one device alone, or on the whole pool.
// Counters tie a device to the others, so what it says of them bears on all.
func unsupportedInSlice(o *object.Object, device int) (names []string) {
	for _, path := range o.Unknown {
		shared := !strings.HasPrefix(path, "spec.devices[") || strings.Contains(path, "].consumesCounters[")
		if shared && device == wholePool || !shared && strings.HasPrefix(path, object.Item("spec.devices", device)) {
			names = append(names, fieldName(o, path))
		}
	}
	return names
}

var listIndex = regexp.MustCompile(`\[\d+\]`)
