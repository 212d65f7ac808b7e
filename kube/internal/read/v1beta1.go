package read

import (
	"maps"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// fields are those of a mapping, undecoded.
type fields map[string]jsontext.Value

// v1beta1Lists has the list in each kind of resource.k8s.io whose items v1beta1 lays out in
// its own way, and how to lay one out as v1 does. All of v1beta2 is as in v1.
var v1beta1Lists = map[string]struct {
	path    string
	upgrade func(fields)
}{
	"ResourceSlice":         {"spec.devices", liftBasic},
	"ResourceClaim":         {"spec.devices.requests", gatherExactly},
	"ResourceClaimTemplate": {"spec.spec.devices.requests", gatherExactly},
}

// asV1 returns a document of resource.k8s.io/v1beta1 in the layout of v1, and any other as it is.
// The function turns the path of a field in the result into its path in the original.
//
// It moves text and decodes no value, so a field that this build does not know is still seen.
func asV1(gvk schema.GroupVersionKind, document []byte) (_ []byte, pathInSource func(string) string) {
	list, differs := v1beta1Lists[gvk.Kind]
	if !differs || gvk.Group != resourcev1.GroupName || gvk.Version != "v1beta1" {
		return document, func(path string) string { return path }
	}
	return rewriteItems(document, strings.Split(list.path, "."), list.upgrade), v1beta1Path
}

// rewriteItems changes each mapping of the list at a path. What has another form, or a
// key twice, is left for the decoder to report.
func rewriteItems(value jsontext.Value, path []string, rewrite func(fields)) jsontext.Value {
	var (
		mapping fields
		items   []fields
	)
	switch {
	case len(path) > 0 && split(value, &mapping) && mapping[path[0]] != nil:
		mapping[path[0]] = rewriteItems(mapping[path[0]], path[1:], rewrite)
		return join(mapping)
	case len(path) == 0 && split(value, &items):
		for _, item := range items {
			rewrite(item)
		}
		return join(items)
	}
	return value
}

func split(value jsontext.Value, into any) bool {
	return json.Unmarshal(value, into, jsontext.AllowInvalidUTF8(true)) == nil
}

func join(parts any) jsontext.Value {
	value, _ := json.Marshal(parts, lenient, json.Deterministic(true)) // they are all valid
	return value
}

// liftBasic moves the fields of basic to the device. If the device has one of them too, basic
// stays, as a field that is unknown.
func liftBasic(device fields) {
	var basic fields
	if !split(device["basic"], &basic) {
		return
	}
	for name := range basic {
		if device[name] != nil {
			return
		}
	}
	delete(device, "basic")
	maps.Copy(device, basic)
}

// gatherExactly moves what a request says of its devices to exactly.
func gatherExactly(request fields) {
	if request["exactly"] != nil {
		return
	}
	if string(request["deviceClassName"]) == `""` { // an API server writes that beside firstAvailable
		delete(request, "deviceClassName")
	}
	exactly := fields{}
	for name, value := range request {
		if name != "name" && name != "firstAvailable" {
			exactly[name] = value
			delete(request, name)
		}
	}
	if len(exactly) > 0 {
		request["exactly"] = join(exactly)
	}
}

var (
	deviceField = regexp.MustCompile(`^(spec\.devices\[\d+\])\.(.+)`)
	exactField  = regexp.MustCompile(`^([a-z.]+\.requests\[\d+\])\.exactly`)
)

func v1beta1Path(path string) string {
	if parts := deviceField.FindStringSubmatch(path); parts != nil && parts[2] != "name" {
		return parts[1] + ".basic." + parts[2]
	}
	return exactField.ReplaceAllString(path, "$1")
}
