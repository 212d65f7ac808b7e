package convert

import (
	"maps"
	"slices"
	"strconv"

	"github.com/blang/semver/v4"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

func convertAttributes(f *object.Findings, field string, from map[resourcev1.QualifiedName]resourcev1.DeviceAttribute) map[string]snapshot.Attribute {
	all := convertMap(from, func(name string, a resourcev1.DeviceAttribute) snapshot.Attribute {
		converted, ok := attribute(&a)
		f.RequireIfUnderstood(ok, field+"."+name, "must have exactly one value or list")
		for _, value := range converted.Values {
			if converted.Type == snapshot.VersionType && !isVersion(value) {
				f.Failf(field+"."+name, "%.70q is not a semantic version such as 1.2.3", value)
			}
		}
		return converted
	})
	// One of an unknown type fails the groups that may take the device.
	maps.DeleteFunc(all, func(_ string, a snapshot.Attribute) bool { return a.Values == nil })
	return all
}

func isVersion(text string) bool {
	_, err := semver.Parse(text)
	return err == nil
}

// attribute converts an attribute, and reports whether it has exactly one form.
func attribute(a *resourcev1.DeviceAttribute) (converted snapshot.Attribute, ok bool) {
	formatInt := func(n int64) string { return strconv.FormatInt(n, 10) }
	verbatim := func(s string) string { return s }
	forms := slices.Concat(
		attributeForms(snapshot.StringType, a.StringValue, a.StringValues, verbatim),
		attributeForms(snapshot.IntType, a.IntValue, a.IntValues, formatInt),
		attributeForms(snapshot.BoolType, a.BoolValue, a.BoolValues, strconv.FormatBool),
		attributeForms(snapshot.VersionType, a.VersionValue, a.VersionValues, verbatim),
	)
	if len(forms) != 1 {
		return converted, false
	}
	return forms[0], true
}

func attributeForms[T any](t snapshot.AttributeType, one *T, list []T, format func(T) string) (forms []snapshot.Attribute) {
	if one != nil {
		forms = append(forms, snapshot.Attribute{Type: t, Values: []string{format(*one)}})
	}
	if len(list) > 0 {
		values := make([]string, len(list))
		for i, value := range list {
			values[i] = format(value)
		}
		forms = append(forms, snapshot.Attribute{Type: t, Values: values, List: true})
	}
	return forms
}

// deviceQuantity converts to thousandths, rounding up.
func deviceQuantity(f *object.Findings, field string, q resource.Quantity) snapshot.Quantity {
	switch size := q.AsApproximateFloat64() * float64(snapshot.Unit); {
	case q.Sign() < 0:
		f.Failf(field, "is negative")
	case !(size < tooLarge):
		f.Failf(field, "is too large: a device's quantities must be below 9.2P")
	default:
		return snapshot.Quantity(q.MilliValue())
	}
	return 0
}

func optionalQuantity(f *object.Findings, field string, q *resource.Quantity) *snapshot.Quantity {
	if q == nil {
		return nil
	}
	return new(deviceQuantity(f, field, *q))
}

func deviceQuantities(f *object.Findings, field string, list map[resourcev1.QualifiedName]resource.Quantity) snapshot.Quantities {
	return convertMap(list, func(name string, q resource.Quantity) snapshot.Quantity { return deviceQuantity(f, field+"."+name, q) })
}

// convertMap goes in order of key, so that the first fault is always the same.
func convertMap[K ~string, V, W any](from map[K]V, convert func(key string, value V) W) map[string]W {
	if len(from) == 0 {
		return nil
	}
	to := make(map[string]W, len(from))
	for _, key := range slices.Sorted(maps.Keys(from)) {
		to[string(key)] = convert(string(key), from[key])
	}
	return to
}
