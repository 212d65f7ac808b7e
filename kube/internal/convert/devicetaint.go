package convert

import (
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// DeviceTaintRule is a DeviceTaintRule of any version. k8s.io/api has none in v1
// before v0.37.
type DeviceTaintRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		DeviceSelector *struct {
			Driver *string `json:"driver"`
			Pool   *string `json:"pool"`
			Device *string `json:"device"`
		} `json:"deviceSelector"`
		Taint resourcev1.DeviceTaint `json:"taint"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`

	unsupported []string
}

// AddTaintRule files a rule for the slices that are added after it.
func (c *Catalog) AddTaintRule(f *object.Findings, source *DeviceTaintRule) {
	f.RequireIfUnderstood(source.Spec.Taint.Key != "", "spec.taint.key", "is missing")
	if source.Spec.DeviceSelector == nil {
		f.Warnf("spec.deviceSelector", "is missing, so the rule taints no device")
	}
	rule := *source
	rule.unsupported = unsupportedFields(f.Source)
	c.Inventory.rules = append(c.Inventory.rules, &rule)
}

func (r *DeviceTaintRule) selects(id snapshot.DeviceID) bool {
	s := r.Spec.DeviceSelector
	return s != nil && ptr.Deref(s.Driver, id.Driver) == id.Driver && ptr.Deref(s.Pool, id.Pool) == id.Pool && ptr.Deref(s.Device, id.Device) == id.Device
}

// blocks reports whether a taint keeps requests off a device. The API says that
// one with an unknown effect does not.
func blocks(effect resourcev1.DeviceTaintEffect) bool {
	return effect == resourcev1.DeviceTaintEffectNoSchedule || effect == resourcev1.DeviceTaintEffectNoExecute
}

func appendTaint(taints []snapshot.Taint, taint *resourcev1.DeviceTaint) []snapshot.Taint {
	if !blocks(taint.Effect) {
		return taints
	}
	return append(taints, snapshot.Taint{Key: taint.Key, Value: taint.Value, Effect: snapshot.Effect(taint.Effect)})
}
