package kinds

import (
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/muster/muster/kube/internal/object"
)

// A computeDomain of NVIDIA's driver makes the claim template through which pods join it.
type computeDomain struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Channel struct {
			Template struct {
				Name string `json:"name"`
			} `json:"resourceClaimTemplate"`
		} `json:"channel"`
	} `json:"spec"`
}

// addComputeDomain leaves alone a template that the driver has made already.
func addComputeDomain(l *Loader, f *object.Findings, domain *computeDomain) {
	template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: domain.Namespace, Name: domain.Spec.Channel.Template.Name}}
	f.Require(template.Name != "", "spec.channel.resourceClaimTemplate.name", "is missing")
	template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{{
		Name: "channel", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: "compute-domain-default-channel.nvidia.com"},
	}}
	if !l.Catalog.HasClaimTemplate(types.NamespacedName{Namespace: template.Namespace, Name: template.Name}) {
		l.Catalog.AddClaimTemplate(f, template)
	}
}
