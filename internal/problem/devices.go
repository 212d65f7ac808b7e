package problem

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// Devices puts the claims of a problem's shapes to an allocator. Searches ask it
// what one node holds, as if no other took anything. That is exact unless claims
// tie nodes together, and then Serves has the last word.
type Devices struct {
	*allocate.Allocator
	p *Problem

	// Tied is set if pods on one node can decide whether another node serves its
	// own. Separable is set if that depends only on which far devices each node
	// reaches, and not on what else it holds.
	Tied, Separable bool
	// uneven is set if some shared claim is not its own Relaxed. One more pod can then
	// make it fit, so all questions but ServeInFull are about the relaxed claim.
	uneven bool
	// Shared are the claims that several pods have and that need devices.
	Shared []*SharedClaim

	shapes []shapeDevices
	// backed are the resources that a class serves on nodes which have none.
	backed []*ledger.Resource

	loads []allocate.Load // scratch
	each  []*allocate.Claim
	kinds map[string]int
}

// A SharedClaim is allocated once, for the pods of Users.
type SharedClaim struct {
	*allocate.Claim
	Users ShapeSet
	relaxed *allocate.Claim
	name  string
}

type shapeDevices struct {
	uses []claimUse
	// amounts is by backed resource, and portioned has a bit for each that can take
	// devices. extended is the claim on a node that lacks the resources of a part of
	// that mask, or nil if it would be too large.
	amounts      []int64
	portioned    uint
	extended     map[uint]*allocate.Claim
	extendedTied bool
}

type claimUse struct {
	*allocate.Claim
	entry, group string
	shared       *SharedClaim // nil if each pod has its own
	tied         bool
}

// mostBacked bounds the resources of one group that classes serve, as a claim is
// compiled for each subset of them.
const mostBacked = 6

// takeBacked takes the resources that classes serve out of the requests of the
// shapes. Whether they are room or devices depends on the node, so Devices counts
// them on both kinds.
func (p *Problem) takeBacked(d *Devices) {
	for r, resource := range p.Resources {
		if _, ok := p.snap.DeviceClassFor(resource.Name()); !ok || r == len(p.Resources)-1 {
			continue
		}
		d.backed = append(d.backed, resource)
		for i := range p.Shapes {
			s := &p.Shapes[i]
			d.shapes[i].amounts = append(d.shapes[i].amounts, s.Requests[r])
			s.Requests = slices.Clone(s.Requests)
			s.Requests[r] = 0
			s.needs = slices.DeleteFunc(s.needs, func(n need) bool { return n.index == r })
		}
	}
}

func (p *Problem) needsDevices() bool {
	return slices.ContainsFunc(p.Shapes, func(s Shape) bool {
		return slices.ContainsFunc(s.claims, func(c claim) bool { return c.spec != nil })
	}) || slices.ContainsFunc(p.resources, func(name string) bool {
		_, ok := p.snap.DeviceClassFor(name)
		return ok
	})
}

// heldDevices returns those that nominated pods keep from the group.
func (p *Problem) heldDevices() (holds []snapshot.AllocatedDevice) {
	for _, n := range p.nominees {
		holds = append(holds, n.Pod.NominatedDevices...)
	}
	return holds
}

func (p *Problem) compileDevices(options allocate.Options, meter *budget.Meter) error {
	if !p.needsDevices() {
		return nil
	}
	options.Holds, options.Recurring = p.heldDevices(), true
	d := &Devices{Allocator: allocate.New(p.snap, meter, options), p: p, shapes: make([]shapeDevices, len(p.Shapes)), Separable: true}
	if p.takeBacked(d); len(d.backed) > mostBacked {
		return &snapshot.Error{
			Code: snapshot.ErrUnsupported, Object: p.Object("group", p.Source.Name),
			Detail: fmt.Sprintf("asks for more than %d resources that device classes serve", mostBacked),
		}
	}
	for shape := range p.Shapes {
		if err := d.compileShape(shape); err != nil {
			return err
		}
	}
	d.findTies()
	p.Devices = d
	p.KeepPatterns()
	return nil
}

func (d *Devices) compileShape(shape int) (err error) {
	s, own := &d.p.Shapes[shape], &d.shapes[shape]
	for _, c := range s.claims {
		if c.spec == nil {
			continue
		}
		use, err := d.compileUse(shape, c)
		if err != nil {
			return err
		}
		own.uses = append(own.uses, use)
	}
	own.extended = map[uint]*allocate.Claim{}
	for i, resource := range d.backed {
		if own.amounts[i] > 0 && len(portions(s.Pod, resource.Name())) > 0 {
			own.portioned |= 1 << i
		}
	}
	for mask := own.portioned; mask > 0 && err == nil; mask = (mask - 1) & own.portioned {
		if spec := d.extendedSpec(s.Pod, mask); spec != nil {
			own.extended[mask], err = d.Compile(spec, "the extended resources of "+d.p.Object("pod", s.Pod.Name))
		}
	}
	s.claiming = len(own.uses) > 0 || slices.ContainsFunc(own.amounts, func(amount int64) bool { return amount > 0 })
	return err
}

func (d *Devices) compileUse(shape int, c claim) (use claimUse, err error) {
	use = claimUse{entry: c.entry, group: c.group}
	user := d.p.Object("pod", d.p.Shapes[shape].Pod.Name)
	if c.group != "" {
		user = d.p.Object("group", c.group)
	}
	owner := "claim " + strconv.Quote(c.entry) + " of " + user
	if c.shared == "" {
		use.Claim, err = d.Compile(c.spec, owner)
		return use, err
	}
	if use.shared, err = d.share(c, owner); err == nil {
		use.Claim, use.shared.Users[shape] = use.shared.Claim, true
	}
	return use, err
}

// share finds a shared claim, or compiles it for its first user.
func (d *Devices) share(c claim, owner string) (shared *SharedClaim, err error) {
	if i := slices.IndexFunc(d.Shared, func(known *SharedClaim) bool { return known.name == c.shared }); i >= 0 {
		return d.Shared[i], nil
	}
	shared = &SharedClaim{Users: make(ShapeSet, len(d.shapes)), name: c.shared}
	if shared.Claim, err = d.Compile(c.spec, owner); err != nil {
		return nil, err
	}
	if shared.relaxed, err = d.Relaxed(shared.Claim); err != nil {
		return nil, err
	}
	d.Shared, d.uneven = append(d.Shared, shared), d.uneven || shared.relaxed != shared.Claim
	return shared, nil
}

// extendedSpec returns the claim for the backed resources of a mask, or nil if it
// would be too large.
func (d *Devices) extendedSpec(pod *snapshot.Pod, mask uint) *snapshot.ClaimSpec {
	spec, left := new(snapshot.ClaimSpec), int64(snapshot.MaxClaimDevices)
	for i, resource := range d.backed {
		if mask>>i&1 == 0 {
			continue
		}
		class, _ := d.p.snap.DeviceClassFor(resource.Name())
		for n, portion := range portions(pod, resource.Name()) {
			if left -= portion; left < 0 {
				return nil
			}
			name := resource.Name()
			if n > 0 {
				name += "#" + strconv.Itoa(n+1)
			}
			spec.Requests = append(spec.Requests, snapshot.DeviceRequest{Name: name, Class: class.Name, Count: int(portion)})
		}
	}
	return spec
}

func portions(pod *snapshot.Pod, resource string) []int64 {
	if listed, ok := pod.Portions[resource]; ok {
		return listed
	}
	return []int64{pod.Requests[resource]}
}

func (d *Devices) findTies() {
	for i := range d.shapes {
		s := &d.shapes[i]
		for j := range s.uses {
			use := &s.uses[j]
			locality := d.Locality(use.Claim)
			use.tied = locality != allocate.Local || use.shared != nil
			d.Tied, d.Separable = d.Tied || use.tied, d.Separable && (!use.tied || locality == allocate.Far)
		}
		for mask := range uint(1) << len(d.backed) {
			if c := s.extended[mask]; c != nil && d.Locality(c) != allocate.Local {
				d.Tied, d.Separable, s.extendedTied = true, false, true
			}
		}
	}
}

// AdoptTies makes HoldsLocally also pass over the claims that are tied in other, which
// is for the same shapes. A claim is local while the far devices that would suit it are
// in use, so ties must be taken from a snapshot where all that can come free is.
func (d *Devices) AdoptTies(other *Devices) {
	for i := range d.shapes {
		s, theirs := &d.shapes[i], &other.shapes[i]
		s.extendedTied = s.extendedTied || theirs.extendedTied
		for j := range s.uses {
			s.uses[j].tied = s.uses[j].tied || theirs.uses[j].tied
		}
	}
}

// extendedOn returns the claim that serves a shape's extended resources on a node,
// which is nil if it needs none. It returns false if none can.
func (d *Devices) extendedOn(shape int, slot ledger.Slot) (*allocate.Claim, bool) {
	s := &d.shapes[shape]
	mask := s.portioned
	for i, resource := range d.backed {
		if resource.Allocatable(slot) > 0 {
			mask &^= 1 << i
		}
	}
	if mask == 0 {
		return nil, true
	}
	return s.extended[mask], s.extended[mask] != nil
}

// Most returns how many more pods of a shape, up to most, the devices of a node
// serve beside those of a pattern, which may be nil.
func (d *Devices) Most(slot ledger.Slot, pattern []int, shape, most int) int {
	if most, _ = d.counted(slot, pattern, shape, most); most == 0 || !d.ask(slot, pattern, shape, false) {
		return 0
	}
	if len(d.loads)+len(d.each) == 0 {
		return most
	}
	return d.Capacity(slot, d.loads, d.each, most)
}

// HoldsLocally reports whether a node serves a pattern, going only by the claims
// that no other node can affect.
func (d *Devices) HoldsLocally(slot ledger.Slot, pattern []int) bool {
	others := slices.Clone(pattern)
	for shape, n := range pattern {
		others[shape] = 0
		if fit, _ := d.counted(slot, others, shape, n); fit < n {
			return false
		}
		others[shape] = n
	}
	return d.ask(slot, pattern, -1, true) && (len(d.loads) == 0 || d.Capacity(slot, d.loads, nil, 1) > 0)
}

// counted is Most for the backed resources that are room on this node. It also
// names the one that allows the fewest.
func (d *Devices) counted(slot ledger.Slot, pattern []int, shape, most int) (n int, short string) {
	for i, resource := range d.backed {
		amount := d.shapes[shape].amounts[i]
		if amount == 0 || resource.Allocatable(slot) == 0 {
			continue
		}
		free := resource.Free(slot)
		for other, pods := range pattern {
			if taken := d.shapes[other].amounts[i]; taken > 0 {
				free -= min(int64(pods), free/taken+1) * taken
				free = max(free, 0)
			}
		}
		if fit := free / amount; fit < int64(most) {
			most, short = int(fit), resource.Name()
		}
	}
	return most, short
}

// ask sets loads to the claims of a pattern, and each to those of one more pod of a
// shape, unless that is negative. It returns false if some cannot be met there.
func (d *Devices) ask(slot ledger.Slot, pattern []int, shape int, onlyLocal bool) bool {
	d.loads, d.each = d.loads[:0], d.each[:0]
	for i := range d.shapes {
		var pods int
		if pattern != nil {
			pods = pattern[i]
		}
		if pods == 0 && i != shape {
			continue
		}
		extended, ok := d.extendedOn(i, slot)
		if !ok {
			return false
		}
		if extended != nil && (!onlyLocal || !d.shapes[i].extendedTied) {
			d.askFor(extended, pods, i == shape)
		}
		for _, use := range d.shapes[i].uses {
			switch {
			case onlyLocal && use.tied:
			case use.shared == nil:
				d.askFor(use.Claim, pods, i == shape)
			case !slices.Contains(d.loads, allocate.Load{Claim: use.shared.relaxed, Count: 1}):
				d.askFor(use.shared.relaxed, 1, false)
			}
		}
	}
	return true
}

func (d *Devices) askFor(c *allocate.Claim, pods int, more bool) {
	if pods > 0 {
		d.loads = append(d.loads, allocate.Load{Claim: c, Count: pods})
	}
	if more {
		d.each = append(d.each, c)
	}
}

// KindOf returns a number that is equal only for nodes that answer Most alike.
func (d *Devices) KindOf(slot ledger.Slot) int {
	if len(d.backed) == 0 {
		return d.Class(slot)
	}
	key := binary.AppendVarint(nil, int64(d.Class(slot)))
	for _, resource := range d.backed {
		key = binary.AppendVarint(binary.AppendVarint(key, min(resource.Allocatable(slot), 1)), resource.Free(slot))
	}
	if d.kinds == nil {
		d.kinds = map[string]int{}
	}
	if _, ok := d.kinds[string(key)]; !ok {
		d.kinds[string(key)] = len(d.kinds)
	}
	return d.kinds[string(key)]
}

// obstacle returns why the devices of a node serve no more pods of a shape.
func (d *Devices) obstacle(shape int, slot ledger.Slot) (Reason, bool) {
	pattern := d.p.Pattern(slot)
	switch n, short := d.counted(slot, pattern, shape, 1); {
	case n == 0:
		return Reason{RuleResource, short}, true
	case !d.ask(slot, pattern, shape, false):
		return Reason{RuleDevice, fmt.Sprintf("its extended resources come to more than %d devices", snapshot.MaxClaimDevices)}, true
	case len(d.loads)+len(d.each) > 0 && d.Capacity(slot, d.loads, d.each, 1) == 0:
		return Reason{RuleDevice, d.Reason(slot, d.loads, d.each)}, true
	case d.Admits(shape, slot):
		return Reason{}, false
	case d.uneven && d.ServeInFull([]Seat{{shape, slot, 1}}) == budget.No:
		return Reason{RuleDevice, "a claim that it shares cannot have all the devices that it asks for"}, true
	default:
		return Reason{RuleDevice, "pods on other nodes have taken the devices, or hold a claim that it shares"}, true
	}
}
