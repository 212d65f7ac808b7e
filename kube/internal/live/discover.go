package live

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/muster/muster/kube/internal/kinds"
)

// A resource is where a server keeps the objects of a kind.
type resource struct {
	kind          *kinds.Kind
	version, name string
}

func (r resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.kind.Group, Resource: r.name}
}

func (r resource) String() string { return r.groupResource().String() }

// path is that of the objects in all namespaces.
func (r resource) path() string {
	if r.kind.Group == "" {
		return path.Join("/api", r.version, r.name)
	}
	return path.Join("/apis", r.kind.Group, r.version, r.name)
}

// discover finds each kind of the table in the version that the server prefers. An API group
// that is down, as an aggregated one often is, matters only if the table has a kind in it.
func discover(server discovery.DiscoveryInterface, quota bool) (resources []resource, gaps Gaps, err error) {
	lists, err := server.ServerPreferredResources()
	failures, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, gaps, err
	}
	down := map[string]error{}
	for _, version := range slices.SortedFunc(maps.Keys(failures), func(a, b schema.GroupVersion) int { return cmp.Compare(a.String(), b.String()) }) {
		down[version.Group] = failures[version]
	}
	served := index(lists)
	var unserved []*kinds.Kind
	for _, k := range kinds.All() {
		r, found := served[k]
		switch failure := down[k.Group]; {
		case k.Group == kinds.OwnGroup:
		case found && (quota || k.Stage != kinds.QuotaStage || k.SetsLimits()):
			resources = append(resources, r)
		case k.Stage == kinds.QuotaStage && (!quota || k.Kind == "Configuration"): // no server has the latter
		case failure != nil && isEssential(k):
			return nil, gaps, fmt.Errorf("%s: %w", k.GroupKind, failure)
		case failure != nil:
			gaps.Warnings = append(gaps.Warnings, fmt.Errorf("planning without the cluster's %s, whose API is down: %w", k.GroupKind, failure))
		case k.Group == "" && (k.Kind == "Node" || k.Kind == "Pod"):
			return nil, gaps, fmt.Errorf("the server does not serve the kind %s, as every cluster does", k.Kind)
		default:
			unserved = append(unserved, k)
		}
	}
	gaps.Unserved = abbreviate(unserved, resources)
	return resources, gaps, nil
}

// index picks out the resources that can be listed, of the kinds in the table.
func index(lists []*metav1.APIResourceList) map[*kinds.Kind]resource {
	served := map[*kinds.Kind]resource{}
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // client-go has written it
		for _, r := range list.APIResources {
			if k := kinds.Find(version.WithKind(r.Kind).GroupKind()); k != nil && slices.Contains(r.Verbs, "list") {
				served[k] = resource{k, version.Version, r.Name}
			}
		}
	}
	return served
}

// abbreviate names a whole API group in place of its kinds, if none of them is served.
func abbreviate(unserved []*kinds.Kind, served []resource) (names []string) {
	for _, k := range unserved {
		if slices.ContainsFunc(served, func(r resource) bool { return r.kind.Group == k.Group }) {
			names = append(names, k.String())
		} else {
			names = append(names, k.Group)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
