// Package live lists, from an API server, the objects of every kind in the table of package
// kinds. It sends nothing but GET requests.
package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/muster/muster/kube/internal/kinds"
)

// A ReadFunc takes a stream of JSON lists. After an error it must have kept none of their
// objects, since a list that expires is read again.
type ReadFunc func(name string, r io.Reader) error

// Gaps are the kinds that were not read, and that a plan can do without.
type Gaps struct {
	// Unserved names the kinds of which the cluster can have no objects, as Kind.group, or
	// by the API group if it has none of the kinds.
	Unserved []string
	// Warnings name the workloads and custom resources that it refused to list.
	Warnings []error
}

// A ForbiddenError names the resources that may not be listed, and without which a plan
// could be wrong with no sign of it.
type ForbiddenError struct {
	Resources []string
	First     error // what the server said of the first
}

func (e *ForbiddenError) Error() string {
	return fmt.Sprintf("not allowed to list %s in all namespaces, without which the plan could be wrong (%v)", strings.Join(e.Resources, ", "), e.First)
}

// Options say what to list.
type Options struct {
	// Skip names resources to leave out, as "pods" or "jobs.batch".
	Skip []string
	// Quota is set if the plan needs the queues. Otherwise they are listed only to tell that there are
	// some, and it is no gap if they cannot be.
	Quota bool
}

// Read passes each resource to read in turn. The objects of one resource are of one moment, and two
// resources are not.
func Read(ctx context.Context, config *rest.Config, options Options, read ReadFunc) (Gaps, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1                           // it waits for each page before it asks for the next
	config.WarningHandler = rest.NoWarnings{} // which are of versions that the user did not choose
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Gaps{}, err
	}
	resources, gaps, err := discover(client, options.Quota)
	if err != nil {
		return Gaps{}, fmt.Errorf("cannot discover the APIs of the cluster: %w", err)
	}
	resources, err = without(resources, options.Skip)
	if err != nil {
		return Gaps{}, err
	}
	var forbidden ForbiddenError
	for _, r := range resources {
		var refusal apierrors.APIStatus
		switch err := readList(ctx, client.RESTClient(), r, read); {
		case err == nil || errors.As(err, &refusal) && r.kind.Stage == kinds.QuotaStage && !options.Quota:
		case errors.As(err, &refusal) && !isEssential(r.kind):
			gaps.Warnings = append(gaps.Warnings, fmt.Errorf("planning without the cluster's %s: %w", r, err))
		case apierrors.IsForbidden(err):
			forbidden.add(r, err)
		default:
			return Gaps{}, fmt.Errorf("cannot list %s: %w", r, err)
		}
	}
	if forbidden.First != nil {
		return Gaps{}, &forbidden
	}
	return gaps, nil
}

func (e *ForbiddenError) add(r resource, err error) {
	if e.First == nil {
		e.First = err
	}
	e.Resources = append(e.Resources, r.String())
}

// isEssential reports whether a kind is one of Kubernetes' own that says what fits. A workload is
// not, because the room that it takes shows in its pods. Nor is a custom resource, because the pods
// that name a missing one wait, and say so. Without a queue, though, its pods' use would be missed.
func isEssential(k *kinds.Kind) bool {
	builtIn := !strings.Contains(k.Group, ".") || strings.HasSuffix(k.Group, ".k8s.io")
	return builtIn && k.Stage != kinds.WorkloadStage || k.Stage == kinds.QuotaStage
}

// without refuses a name that would skip nothing, which is likely a slip.
func without(resources []resource, skip []string) ([]resource, error) {
	kept := slices.Clone(resources)
	for _, name := range skip {
		named := func(r resource) bool { return r.name == name || schema.ParseGroupResource(name) == r.groupResource() }
		if !slices.ContainsFunc(resources, named) {
			return nil, fmt.Errorf("cannot skip %q: it is none of the resources that are read from this cluster", name)
		}
		kept = slices.DeleteFunc(kept, named)
	}
	return kept, nil
}
