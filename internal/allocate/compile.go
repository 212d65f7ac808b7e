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
	id       int
	spec     *snapshot.ClaimSpec
	owner    string
	requests [][]*ask // the options of each, best first
	least    int      // devices
	rules    []rule
	whole    scope
	members  []*member           // of whole
	splits   map[scope][]*member // of other scopes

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

// An ask is a request, or one of its alternatives, without its name. Equal asks
// are one.
type ask struct {
	id   int
	text string // equal only for equal asks
	// owner and label name the first that was compiled, for errors.
	owner, label string
	selectors    []*selector
	count        int // at least 1, which is all that is known if all is set
	all, admin   bool
	capacity     []inventory.Amount // in order of name
	tolerant     snapshot.Constraints
}

func fewest(options []*ask) int {
	least := options[0].count
	for _, o := range options[1:] {
		least = min(least, o.count)
	}
	return least
}

// A choice has, for each request of a claim or a part, a bit for each option.
type choice [snapshot.MaxClaimDevices]uint8

func (c *choice) has(request, option int) bool { return c[request]>>option&1 != 0 }

// every returns the entry of a choice that has all of some options.
func every(options []*ask) uint8 { return uint8(1<<len(options) - 1) }

// A rule is a constraint.
type rule struct {
	attribute int
	distinct  bool
	covers    choice
}

// A MissingClassError is a request for a DeviceClass that does not exist.
type MissingClassError struct{ Class, Request string }

func (e *MissingClassError) Error() string {
	return fmt.Sprintf("the device class %q does not exist", e.Class)
}

// A compiler numbers the things that claims have in common, in order of first use.
type compiler struct {
	claims     []*Claim
	asks       []*ask
	attributes []string
	selectors  map[string]*selector // by name
	askIDs     map[string]*ask
	partIDs    map[string]*part
}

// Compile prepares a spec, which must not change afterwards. The error is a
// [*MissingClassError] or a [*snapshot.Error]. Owner is the Object of that, and of
// the errors that questions meet. All calls come before any question.
func (a *Allocator) Compile(spec *snapshot.ClaimSpec, owner string) (*Claim, error) {
	if invalid := new(snapshot.Error); errors.As(spec.Validate(), &invalid) {
		invalid.Object = owner
		return nil, invalid
	}
	if a.askIDs == nil {
		a.selectors, a.askIDs, a.partIDs = map[string]*selector{}, map[string]*ask{}, map[string]*part{}
	}
	c, least := &Claim{id: len(a.claims), spec: spec, owner: owner, requests: make([][]*ask, len(spec.Requests))}, 0
	for i, r := range spec.Requests {
		options := r.FirstAvailable
		if len(options) == 0 {
			options = spec.Requests[i : i+1]
		}
		for j := range options {
			option, err := a.ask(&options[j], owner, c.requestName(i, j))
			if err != nil {
				return nil, err
			}
			c.requests[i] = append(c.requests[i], option)
		}
		c.whole.options[i], least = every(c.requests[i]), least+fewest(c.requests[i])
	}
	if least > snapshot.MaxClaimDevices {
		return nil, claimError(owner, "Requests", "ask for more than %d devices", snapshot.MaxClaimDevices)
	}
	for i, constraint := range spec.Constraints {
		c.rules = append(c.rules, a.rule(c, constraint))
		c.whole.rules |= 1 << i
	}
	c.members = a.divide(c, c.whole)
	c.least, a.claims = least, append(a.claims, c)
	return c, nil
}

func claimError(owner, field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: owner, Field: field, Detail: fmt.Sprintf(format, args...)}
}

func (k *ask) errorf(format string, args ...any) error {
	return claimError(k.owner, "request "+strconv.Quote(k.label), format, args...)
}

func (a *Allocator) ask(r *snapshot.DeviceRequest, owner, label string) (*ask, error) {
	selectors := r.Selectors
	if r.Class != "" {
		class, ok := a.snap.DeviceClassFor(snapshot.ClassResourcePrefix + r.Class)
		if !ok {
			return nil, &MissingClassError{Class: r.Class, Request: label}
		}
		selectors = slices.Concat(class.Selectors, selectors)
	}
	k := &ask{
		id: len(a.asks), owner: owner, label: label,
		count: min(max(r.Count, 1), snapshot.MaxClaimDevices+1), all: r.All, admin: r.AdminAccess,
		tolerant: snapshot.Constraints{Tolerations: r.Tolerations},
	}
	id := key(nil).number(k.count).flag(k.all).flag(k.admin).number(len(selectors)).number(len(r.Capacity))
	for _, s := range selectors {
		name := s.String()
		if a.selectors[name] == nil {
			a.selectors[name] = newSelector(s, name)
		}
		k.selectors, id = append(k.selectors, a.selectors[name]), id.text(name)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Capacity)) {
		id = id.text(name).amounts(int64(r.Capacity[name]))
		k.capacity = append(k.capacity, inventory.Amount{Name: name, Value: int64(r.Capacity[name])})
	}
	for _, t := range r.Tolerations {
		id = id.text(t.Key).text(string(t.Operator)).text(t.Value).text(string(t.Effect))
	}
	if known := a.askIDs[string(id)]; known != nil {
		return known, nil
	}
	k.text = string(id)
	a.askIDs[k.text], a.asks = k, append(a.asks, k)
	return k, nil
}

func (c *compiler) rule(claim *Claim, k snapshot.DeviceConstraint) rule {
	r := rule{attribute: slices.Index(c.attributes, k.Match+k.Distinct), distinct: k.Distinct != ""}
	if r.attribute < 0 {
		r.attribute, c.attributes = len(c.attributes), append(c.attributes, k.Match+k.Distinct)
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
