package allocate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// A Claim is a compiled spec. It is for the Allocator that made it.
type Claim struct {
	id          int
	spec        *snapshot.ClaimSpec
	owner       string
	requests    [][]*deviceRequest // the options of each, best first
	least       int                // devices
	constraints []constraint
	whole       scope
	parts       []*claimPart           // of whole
	splits      map[scope][]*claimPart // of other scopes

	// These are worked out when first asked for.
	locality *Locality
	regions  [][]ledger.Slot
}

// Spec returns what c was compiled from.
func (c *Claim) Spec() *snapshot.ClaimSpec { return c.spec }

// requestName returns the name of an option of a request, as results have it.
func (c *Claim) requestName(request, option int) string {
	r := &c.spec.Requests[request]
	if len(r.FirstAvailable) == 0 {
		return r.Name
	}
	return r.Name + "/" + r.FirstAvailable[option].Name
}

// An optionSet has, for each request of a claim or a part, a bit for each option.
type optionSet [snapshot.MaxClaimDevices]uint8

func (c *optionSet) has(request, option int) bool { return c[request]>>option&1 != 0 }

// every returns the entry of an optionSet that has all of some options.
func every(options []*deviceRequest) uint8 { return uint8(1<<len(options) - 1) }

// A constraint asks that the devices of some options match, or all differ, in an attribute.
type constraint struct {
	attribute int
	distinct  bool
	covers    optionSet
}

// A MissingClassError is a request for a DeviceClass that does not exist.
type MissingClassError struct{ Class, Request string }

func (e *MissingClassError) Error() string {
	return fmt.Sprintf("the device class %q does not exist", e.Class)
}

// A compiler numbers the things that claims have in common, in order of first use.
type compiler struct {
	snap           *snapshot.Snapshot
	claims         []*Claim
	deviceRequests []*deviceRequest
	attributes     []*attribute         // that constraints read
	root           *attribute           // PCIeRoot, once it is asked for
	selectors      map[string]*selector // by name
	requestIDs     map[string]*deviceRequest
	partIDs        map[string]*part
}

// Compile prepares a spec, which must not change afterwards. The error is a
// [*MissingClassError] or a [*snapshot.Error]. Owner is the Object of that, and of
// the errors that questions meet. All calls come before any question.
func (c *compiler) Compile(spec *snapshot.ClaimSpec, owner string) (*Claim, error) {
	if invalid := new(snapshot.Error); errors.As(spec.Validate(), &invalid) {
		invalid.Object = owner
		return nil, invalid
	}
	claim, least := &Claim{id: len(c.claims), spec: spec, owner: owner, requests: make([][]*deviceRequest, len(spec.Requests))}, 0
	for i, r := range spec.Requests {
		options := r.FirstAvailable
		if len(options) == 0 {
			options = spec.Requests[i : i+1]
		}
		for j := range options {
			option, err := c.deviceRequest(&options[j], owner, claim.requestName(i, j))
			if err != nil {
				return nil, err
			}
			claim.requests[i] = append(claim.requests[i], option)
		}
		claim.whole.options[i], least = every(claim.requests[i]), least+fewest(claim.requests[i])
	}
	if least > snapshot.MaxClaimDevices {
		return nil, claimError(owner, "Requests", "ask for more than %d devices", snapshot.MaxClaimDevices)
	}
	for i := range spec.Constraints {
		claim.constraints = append(claim.constraints, c.constraint(claim, spec.Constraints[i]))
		claim.whole.constraints |= 1 << i
	}
	claim.parts = c.divide(claim, claim.whole)
	claim.least, c.claims = least, append(c.claims, claim)
	return claim, nil
}

func claimError(owner, field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: owner, Field: field, Detail: fmt.Sprintf(format, args...)}
}

func (k *deviceRequest) errorf(format string, args ...any) error {
	return claimError(k.owner, "request "+strconv.Quote(k.label), format, args...)
}

func (c *compiler) deviceRequest(r *snapshot.DeviceRequest, owner, label string) (*deviceRequest, error) {
	selectors := r.Selectors
	if r.Class != "" {
		class, ok := c.snap.DeviceClassFor(snapshot.ClassResourcePrefix + r.Class)
		if !ok {
			return nil, &MissingClassError{Class: r.Class, Request: label}
		}
		selectors = slices.Concat(class.Selectors, selectors)
	}
	k := &deviceRequest{
		id: len(c.deviceRequests), owner: owner, label: label,
		count: min(max(r.Count, 1), snapshot.MaxClaimDevices+1), all: r.All, admin: r.AdminAccess,
		tolerant: snapshot.Constraints{Tolerations: r.Tolerations},
	}
	id := key(nil).number(k.count).flag(k.all).flag(k.admin).number(len(selectors)).number(len(r.Capacity))
	for _, s := range selectors {
		name := s.String()
		if c.selectors[name] == nil {
			c.selectors = put(c.selectors, name, newSelector(s, name))
		}
		k.selectors, id = append(k.selectors, c.selectors[name]), id.text(name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Capacity)) {
		id = id.text(name).amounts(int64(r.Capacity[name]))
		k.capacity = append(k.capacity, inventory.Amount{Name: name, Value: int64(r.Capacity[name])})
	}
	for _, t := range r.Tolerations {
		id = id.text(t.Key).text(string(t.Operator)).text(t.Value).text(string(t.Effect))
	}
	if known := c.requestIDs[string(id)]; known != nil {
		return known, nil
	}
	k.text = string(id)
	c.requestIDs, c.deviceRequests = put(c.requestIDs, k.text, k), append(c.deviceRequests, k)
	return k, nil
}

func (c *compiler) constraint(claim *Claim, k snapshot.DeviceConstraint) constraint {
	name := k.Match + k.Distinct
	r := constraint{attribute: slices.IndexFunc(c.attributes, func(a *attribute) bool { return a.name == name }), distinct: k.Distinct != ""}
	if r.attribute < 0 {
		r.attribute, c.attributes = len(c.attributes), append(c.attributes, newAttribute(name))
		if name == PCIeRoot {
			c.root = c.attributes[r.attribute]
		}
	}
	for i, options := range claim.requests {
		whole := len(k.Requests) == 0 || slices.Contains(k.Requests, claim.spec.Requests[i].Name)
		for j := range options {
			if whole || slices.Contains(k.Requests, claim.requestName(i, j)) {
				r.covers[i] |= 1 << j
			}
		}
	}
	return r
}

func (c *compiler) pcieRoot() *attribute {
	if c.root == nil {
		c.root = newAttribute(PCIeRoot)
	}
	return c.root
}

// AppendKey appends a text that is equal only for claims that get the same
// devices, whichever Allocator compiled them.
func (c *compiler) AppendKey(text []byte, claim *Claim) []byte {
	k := key(text).number(len(claim.requests)).number(len(claim.constraints))
	for _, options := range claim.requests {
		k = k.number(len(options))
		for _, option := range options {
			k = k.text(option.text)
		}
	}
	// The order in which requests pick their devices depends on the other claims.
	k = k.number(len(claim.parts))
	for _, p := range claim.parts {
		k = k.number(len(p.origins))
		for _, request := range p.origins {
			k = k.number(request)
		}
	}
	for _, r := range claim.constraints {
		k = append(k.text(c.attributes[r.attribute].name).flag(r.distinct), r.covers[:len(claim.requests)]...)
	}
	return k
}

// subject is equal only for compilers whose claims get the same answers and explanations.
func (c *compiler) subject() (text key) {
	for _, claim := range c.claims {
		text = c.AppendKey(text, claim)
		for _, r := range claim.spec.Requests {
			text = text.text(r.Name)
		}
	}
	return text
}
