package convert

import (
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// A specConverter converts the spec of one claim.
type specConverter struct {
	*object.Findings
	inventory *Inventory
	root      string // the path of the spec in its object
	spec      *claimSpec
	names     []string // of the requests and subrequests so far
	// opaque is set if some request is of a form that is not known.
	opaque bool
}

func (c *specConverter) convert(source *resourcev1.DeviceClaim) *claimSpec {
	c.atMost(len(source.Requests), resourcev1.DeviceRequestsMaxSize, c.root+".requests")
	c.atMost(len(source.Constraints), resourcev1.DeviceConstraintsMaxSize, c.root+".constraints")
	if c.Err != nil {
		return c.spec
	}
	for i := range source.Requests {
		c.spec.Requests = append(c.spec.Requests, c.request(object.Item(c.root+".requests", i), &source.Requests[i]))
	}
	for i, constraint := range source.Constraints {
		c.addConstraint(object.Item(c.root+".constraints", i), constraint)
	}
	for i, config := range source.Config {
		c.checkNames(object.Item(c.root+".config", i), config.Requests)
	}
	if c.opaque {
		c.spec.ClaimSpec = snapshot.ClaimSpec{} // it is all up to the caller that enforces it
	}
	return c.spec
}

func (c *specConverter) atMost(count, limit int, field string) {
	if count > limit {
		c.Failf(field, "may have %d entries at most", limit)
	}
}

func (c *specConverter) declare(field, prefix, name string) {
	c.Require(name != "" && !strings.Contains(name, "/") && !slices.Contains(c.names, prefix+name), field+".name", "is missing, is repeated or has a slash")
	c.names = append(c.names, prefix+name)
}

func (c *specConverter) checkNames(parent string, names []string) {
	for i, name := range names {
		if !slices.Contains(c.names, name) {
			c.Failf(object.Item(parent+".requests", i), "the claim has no request %q", name)
		}
	}
}

func (c *specConverter) unread(field, value string) {
	c.spec.unread = append(c.spec.unread, strings.TrimPrefix(field, c.root)+"="+value)
}

func (c *specConverter) request(field string, from *resourcev1.DeviceRequest) (request snapshot.DeviceRequest) {
	c.declare(field, "", from.Name)
	c.atMost(len(from.FirstAvailable), resourcev1.FirstAvailableDeviceRequestMaxSize, field+".firstAvailable")
	switch {
	case c.Err != nil:
	case (from.Exactly == nil) == (len(from.FirstAvailable) == 0):
		c.RequireIfUnderstood(false, field, "must have exactly one of exactly and firstAvailable")
		c.opaque = true
	case from.Exactly != nil:
		request = c.exactRequest(field+".exactly", from.Exactly)
	default:
		for i := range from.FirstAvailable {
			at, sub := object.Item(field+".firstAvailable", i), &from.FirstAvailable[i]
			c.declare(at, from.Name+"/", sub.Name)
			request.FirstAvailable = append(request.FirstAvailable, c.exactRequest(at, AsExact(sub)))
			request.FirstAvailable[i].Name = sub.Name
		}
	}
	request.Name = from.Name
	return request
}

// AsExact returns an alternative as the request that it would be on its own.
func AsExact(sub *resourcev1.DeviceSubRequest) *resourcev1.ExactDeviceRequest {
	return &resourcev1.ExactDeviceRequest{
		DeviceClassName: sub.DeviceClassName,
		Selectors:       sub.Selectors,
		AllocationMode:  sub.AllocationMode,
		Count:           sub.Count,
		Tolerations:     sub.Tolerations,
		Capacity:        sub.Capacity,
	}
}

func (c *specConverter) exactRequest(field string, from *resourcev1.ExactDeviceRequest) snapshot.DeviceRequest {
	request := snapshot.DeviceRequest{
		Class:       from.DeviceClassName,
		Selectors:   c.inventory.compile(c.Findings, field+".selectors", from.Selectors),
		Tolerations: c.tolerations(field+".tolerations", from.Tolerations),
		AdminAccess: ptr.Deref(from.AdminAccess, false),
	}
	switch from.AllocationMode {
	case "", resourcev1.DeviceAllocationModeExactCount:
		c.Require(from.Count >= 0, field+".count", "is negative")
		request.Count = int(max(from.Count, 1))
	case resourcev1.DeviceAllocationModeAll:
		c.Require(from.Count == 0, field+".count", "cannot stand beside the mode All")
		request.All = true
	default:
		c.unread(field+".allocationMode", string(from.AllocationMode))
		c.opaque = true
	}
	if from.Capacity != nil {
		request.Capacity = deviceQuantities(c.Findings, field+".capacity.requests", from.Capacity.Requests)
	}
	switch class := c.inventory.Classes[request.Class]; {
	case request.Class == "":
		c.RequireIfUnderstood(false, field+".deviceClassName", "is missing")
		c.opaque = true
	case class == nil:
		c.spec.gates = object.Union(c.spec.gates, []string{Missing("DeviceClass", request.Class)})
	default:
		c.spec.inherited = object.Union(c.spec.inherited, class.unsupportedWith(request.Selectors))
	}
	return request
}

func (c *specConverter) tolerations(field string, from []resourcev1.DeviceToleration) (tolerations []snapshot.Toleration) {
	for i, t := range from {
		converted := snapshot.Toleration{Key: t.Key, Value: t.Value, Effect: snapshot.Effect(t.Effect)}
		switch t.Operator {
		case "", resourcev1.DeviceTolerationOpEqual:
		case resourcev1.DeviceTolerationOpExists:
			converted.Operator = snapshot.Exists
		default:
			c.unread(object.Item(field, i)+".operator", string(t.Operator))
		}
		if t.Effect == "" || blocks(t.Effect) { // no other taint reaches the model
			tolerations = append(tolerations, converted)
		}
	}
	return tolerations
}

func (c *specConverter) addConstraint(field string, from resourcev1.DeviceConstraint) {
	c.checkNames(field, from.Requests)
	constraint := snapshot.DeviceConstraint{
		Requests: from.Requests,
		Match:    string(ptr.Deref(from.MatchAttribute, "")),
		Distinct: string(ptr.Deref(from.DistinctAttribute, "")),
	}
	if (constraint.Match == "") == (constraint.Distinct == "") {
		c.RequireIfUnderstood(false, field, "must have exactly one of matchAttribute and distinctAttribute")
		return
	}
	domain, id, _ := strings.Cut(constraint.Match+constraint.Distinct, "/")
	c.Require(domain != "" && id != "", field, "must name its attribute with a domain, as in gpu.example.com/model")
	c.spec.Constraints = append(c.spec.Constraints, constraint)
}
