package kube

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/snapshot"
)

// A claimUse is an entry in the claims of a pod or a group, resolved. Its ref has
// neither a claim nor a spec if none is needed, or none is to be had.
type claimUse struct {
	ref                snapshot.ClaimRef
	gates, unsupported []string
}

func (u *claimUse) isReady() bool {
	return len(u.gates) == 0 && (u.ref.Claim != "" || u.ref.Spec != nil)
}

// resolve follows an entry to its claim. Where Kubernetes would wait for a claim
// to be generated, the template stands in for it, unless the cluster is live.
func (c *catalog) resolve(namespace string, entry PodGroupResourceClaim, statuses []corev1.PodResourceClaimStatus) claimUse {
	inv := &c.inventory
	use := claimUse{ref: snapshot.ClaimRef{Name: entry.Name}}
	kind, name, known := "ResourceClaim", entry.ResourceClaimName, inv.claims
	if name == "" {
		if i := slices.IndexFunc(statuses, func(s corev1.PodResourceClaimStatus) bool { return s.Name == entry.Name }); i >= 0 {
			name = ptr.Deref(statuses[i].ResourceClaimName, "")
		} else {
			kind, name, known = "ResourceClaimTemplate", entry.ResourceClaimTemplateName, inv.templates
		}
	}
	c.reads.note(ref{kind, namespace, name})
	switch found := known[types.NamespacedName{Namespace: namespace, Name: name}]; {
	case name == "":
	case inv.live && kind == "ResourceClaimTemplate":
		use.gates = []string{fmt.Sprintf("the ResourceClaim that is to be made from template %q", name)}
	case found == nil:
		use.gates = []string{missing(kind, name)}
	case kind == "ResourceClaim":
		use.ref.Claim, use.gates, use.unsupported = name, found.gates, found.unsupported
	default:
		use.ref.Spec, use.gates, use.unsupported = found.spec, found.gates, found.unsupported
	}
	return use
}

func (f *findings) checkClaims(field string, entries []PodGroupResourceClaim) {
	seen := map[string]bool{}
	for i, entry := range entries {
		f.require(entry.Name != "" && !strings.Contains(entry.Name, "/") && !seen[entry.Name], item(field, i)+".name", "is missing, is repeated or has a slash")
		f.requireIfUnderstood((entry.ResourceClaimName == "") != (entry.ResourceClaimTemplateName == ""),
			item(field, i), "must have exactly one of resourceClaimName and resourceClaimTemplateName")
		seen[entry.Name] = true
	}
}

// claims returns the entries that a pod is to be given devices for or, if it is
// bound, the claims that it has.
func (c *podConverter) claims() (refs []snapshot.ClaimRef) {
	entries := make([]PodGroupResourceClaim, len(c.pod.Spec.ResourceClaims))
	for i, e := range c.pod.Spec.ResourceClaims {
		entries[i] = PodGroupResourceClaim{e.Name, ptr.Deref(e.ResourceClaimName, ""), ptr.Deref(e.ResourceClaimTemplateName, "")}
	}
	c.checkClaims("spec.resourceClaims", entries)
	for _, entry := range entries {
		use, shared := c.groupClaims[entry] // only an entry that is equal in every field
		if !shared {
			use = c.catalog.resolve(c.pod.Namespace, entry, c.pod.Status.ResourceClaimStatuses)
		}
		c.inherit(use.gates, use.unsupported)
		switch bound := c.pod.Spec.NodeName != ""; {
		case bound && use.ref.Claim != "":
			refs = append(refs, use.ref)
		case bound && (use.ref.Spec != nil || len(use.gates) > 0):
			c.warnOfLostClaim("spec.resourceClaims", entry.Name)
		case !use.isReady():
		case shared:
			refs = append(refs, snapshot.ClaimRef{Name: entry.Name})
		default:
			refs = append(refs, use.ref)
		}
	}
	if status := c.pod.Status.ExtendedResourceClaimStatus; status != nil && c.pod.Spec.NodeName != "" &&
		c.catalog.inventory.claims[types.NamespacedName{Namespace: c.pod.Namespace, Name: status.ResourceClaimName}] == nil {
		c.warnOfLostClaim("status.extendedResourceClaimStatus", status.ResourceClaimName)
	}
	return refs
}

// warnOfLostClaim is silent if the input has no devices, which nothing can then take.
func (c *podConverter) warnOfLostClaim(field, name string) {
	if len(c.catalog.inventory.pools) > 0 {
		c.warnf(field, "the ResourceClaim for %q is not in the input, so its devices count as free", name)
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
	c.catalog.reads.note(ref{kindResource, "", name})
	className, implicit := strings.CutPrefix(name, resourcev1.ResourceDeviceClassPrefix)
	if class := c.catalog.inventory.serving[name]; class != nil {
		c.inherit(nil, class.unsupportedWith(nil))
	} else if implicit && c.catalog.nodeResources[name] == 0 {
		c.gate(missing("DeviceClass", className))
	}
}

// isServedByDevices reports whether a bound pod has a claim in place of its
// request for a resource, which must then not be counted as well.
func (c *podConverter) isServedByDevices(name string) bool {
	status := c.pod.Status.ExtendedResourceClaimStatus
	return c.pod.Spec.NodeName != "" && status != nil &&
		slices.ContainsFunc(status.RequestMappings, func(m corev1.ContainerExtendedResourceRequest) bool { return m.ResourceName == name })
}

func (l *loader) applyClaims(d *declaration, group *PodGroup) {
	d.claims = make(map[PodGroupResourceClaim]claimUse, len(group.Spec.ResourceClaims))
	for _, entry := range group.Spec.ResourceClaims {
		d.claims[entry] = l.catalog.resolve(group.Namespace, entry, group.Status.ResourceClaimStatuses)
	}
}

// placeClaims gives the claims of d to the one part that has its members. The
// model has no claim that several parts share.
func (d *declaration) placeClaims(p *part) {
	for len(p.parts) == 1 {
		p = p.parts[0]
	}
	if len(p.parts) == 0 {
		d.claimant = p.name
		for _, use := range d.claims {
			if use.isReady() {
				p.claims = append(p.claims, use.ref)
			}
		}
		slices.SortFunc(p.claims, func(a, b snapshot.ClaimRef) int { return strings.Compare(a.Name, b.Name) })
		return
	}
	for _, m := range d.members {
		own := slices.DeleteFunc(slices.Clone(m.Claims), func(ref snapshot.ClaimRef) bool { return ref.Claim == "" && ref.Spec == nil })
		if len(own) < len(m.Claims) {
			m.Claims, d.unsupported = own, union(d.unsupported, []string{podSetClaims})
		}
	}
}
