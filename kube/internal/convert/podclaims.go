package convert

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A ClaimEntry is an entry in the resourceClaims of a pod or a group.
type ClaimEntry struct {
	Name                      string `json:"name"`
	ResourceClaimName         string `json:"resourceClaimName,omitempty"`
	ResourceClaimTemplateName string `json:"resourceClaimTemplateName,omitempty"`
}

// A ClaimUse is an entry in the claims of a pod or a group, resolved. Its ref has
// neither a claim nor a spec if none is needed, or none is to be had.
type ClaimUse struct {
	Ref                snapshot.ClaimRef
	gates, unsupported []string
}

// IsReady reports whether the claim can be given to the model.
func (u *ClaimUse) IsReady() bool {
	return len(u.gates) == 0 && (u.Ref.Claim != "" || u.Ref.Spec != nil)
}

// Resolve follows an entry to its claim. Where Kubernetes would wait for a claim
// to be generated, the template stands in for it. In a live cluster templates are filed
// only while stand-ins are converted.
func (c *Catalog) Resolve(namespace string, entry ClaimEntry, statuses []corev1.PodResourceClaimStatus) ClaimUse {
	inv := &c.Inventory
	use := ClaimUse{Ref: snapshot.ClaimRef{Name: entry.Name}}
	kind, name, known := "ResourceClaim", entry.ResourceClaimName, inv.Claims
	if name == "" {
		if i := slices.IndexFunc(statuses, func(s corev1.PodResourceClaimStatus) bool { return s.Name == entry.Name }); i >= 0 {
			name = ptr.Deref(statuses[i].ResourceClaimName, "")
		} else {
			kind, name, known = "ResourceClaimTemplate", entry.ResourceClaimTemplateName, inv.templates
		}
	}
	c.Reads.Note(object.Ref{Kind: kind, Namespace: namespace, Name: name})
	switch found := known[types.NamespacedName{Namespace: namespace, Name: name}]; {
	case name == "":
	case found == nil && inv.Live && kind == "ResourceClaimTemplate":
		use.gates = []string{fmt.Sprintf("the ResourceClaim that is to be made from template %q", name)}
	case found == nil:
		use.gates = []string{Missing(kind, name)}
	case kind == "ResourceClaim":
		use.Ref.Claim, use.gates, use.unsupported = name, found.gates, found.unsupported
	default:
		use.Ref.Spec, use.gates, use.unsupported = found.Spec, found.gates, found.unsupported
	}
	return use
}

// CheckClaims checks the resourceClaims of a pod or a group.
func CheckClaims(f *object.Findings, field string, entries []ClaimEntry) {
	seen := map[string]bool{}
	for i, entry := range entries {
		f.Require(entry.Name != "" && !strings.Contains(entry.Name, "/") && !seen[entry.Name], object.Item(field, i)+".name", "is missing, is repeated or has a slash")
		f.RequireIfUnderstood((entry.ResourceClaimName == "") != (entry.ResourceClaimTemplateName == ""),
			object.Item(field, i), "must have exactly one of resourceClaimName and resourceClaimTemplateName")
		seen[entry.Name] = true
	}
}

// claims returns the entries that a pod is to be given devices for or, if it is
// bound, the claims that it has.
func (c *podConverter) claims() (refs []snapshot.ClaimRef) {
	entries := make([]ClaimEntry, len(c.pod.Spec.ResourceClaims))
	for i, e := range c.pod.Spec.ResourceClaims {
		entries[i] = ClaimEntry{e.Name, ptr.Deref(e.ResourceClaimName, ""), ptr.Deref(e.ResourceClaimTemplateName, "")}
	}
	CheckClaims(c.Findings, "spec.resourceClaims", entries)
	for _, entry := range entries {
		use, shared := c.GroupClaims[entry] // only an entry that is equal in every field
		if !shared {
			use = c.catalog.Resolve(c.pod.Namespace, entry, c.pod.Status.ResourceClaimStatuses)
		}
		c.inherit(use.gates, use.unsupported)
		switch bound := c.pod.Spec.NodeName != ""; {
		case bound && use.Ref.Claim != "":
			refs = append(refs, use.Ref)
		case bound && (use.Ref.Spec != nil || len(use.gates) > 0):
			c.warnOfLostClaim("spec.resourceClaims", entry.Name)
		case !use.IsReady():
		case shared:
			refs = append(refs, snapshot.ClaimRef{Name: entry.Name})
		default:
			refs = append(refs, use.Ref)
		}
	}
	if status := c.pod.Status.ExtendedResourceClaimStatus; status != nil && c.pod.Spec.NodeName != "" &&
		c.catalog.Inventory.Claims[types.NamespacedName{Namespace: c.pod.Namespace, Name: status.ResourceClaimName}] == nil {
		c.warnOfLostClaim("status.extendedResourceClaimStatus", status.ResourceClaimName)
	}
	return refs
}

// warnOfLostClaim is silent if the input has no devices, which nothing can then take.
func (c *podConverter) warnOfLostClaim(field, name string) {
	if len(c.catalog.Inventory.pools) > 0 {
		c.Warnf(field, "the ResourceClaim for %q is not in the input, so its devices count as free", name)
	}
}

func (c *podConverter) inherit(gates, unsupported []string) {
	for _, gate := range gates {
		c.gate(gate)
	}
	for _, name := range unsupported {
		c.unsupported(name)
	}
}

// useExtendedResource takes on what may keep devices from serving a resource.
func (c *podConverter) useExtendedResource(name string) {
	c.catalog.Reads.Note(object.Ref{Kind: object.KindResource, Namespace: "", Name: name})
	className, implicit := strings.CutPrefix(name, resourcev1.ResourceDeviceClassPrefix)
	if class := c.catalog.Inventory.Serving[name]; class != nil {
		c.inherit(nil, class.unsupportedWith(nil))
	} else if implicit && c.catalog.nodeResources[name] == 0 {
		c.gate(Missing("DeviceClass", className))
	}
}

// isServedByDevices reports whether a bound pod has a claim in place of its
// request for a resource, which must then not be counted as well.
func (c *podConverter) isServedByDevices(name string) bool {
	status := c.pod.Status.ExtendedResourceClaimStatus
	return c.pod.Spec.NodeName != "" && status != nil &&
		slices.ContainsFunc(status.RequestMappings, func(m corev1.ContainerExtendedResourceRequest) bool { return m.ResourceName == name })
}
