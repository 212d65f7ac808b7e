package cel

import (
	"errors"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/snapshot"
)

// apiAttribute converts an attribute of the model back to that of the API.
func apiAttribute(a snapshot.Attribute) (converted resourcev1.DeviceAttribute, err error) {
	verbatim := func(s string) (string, error) { return s, nil }
	switch a.Type {
	case snapshot.StringType:
		converted.StringValue, converted.StringValues, err = parseValues(a, verbatim)
	case snapshot.IntType:
		converted.IntValue, converted.IntValues, err = parseValues(a, func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) })
	case snapshot.BoolType:
		converted.BoolValue, converted.BoolValues, err = parseValues(a, strconv.ParseBool)
	case snapshot.VersionType:
		converted.VersionValue, converted.VersionValues, err = parseValues(a, verbatim)
	default:
		err = errors.New("has an unknown type")
	}
	return converted, err
}

func parseValues[T any](a snapshot.Attribute, parse func(string) (T, error)) (one *T, list []T, err error) {
	list = make([]T, len(a.Values))
	for i, text := range a.Values {
		list[i], err = parse(text)
		if err != nil {
			return nil, nil, err
		}
	}
	if !a.List && len(list) == 1 {
		return &list[0], nil, nil
	}
	return nil, list, nil
}

// APIQuantity gives the shortest form, since a Quantity keeps no format.
func APIQuantity(q snapshot.Quantity) resource.Quantity { return resource.MustParse(q.String()) }
