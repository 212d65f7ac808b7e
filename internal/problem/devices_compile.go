package problem

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/allocate"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// mostBacked bounds the resources of one group that classes serve, as a claim is
// compiled for each subset of them.
const mostBacked = 6

// A deviceCompiler puts the claims of a problem's shapes into its Devices.
type deviceCompiler struct {
	*Problem
	devices *Devices
}

func compileDevices(of *compiler, options allocate.Options) error {
	if !needsDevices(of.Problem) {
		return nil
	}
	options.Holds, options.Recurring = heldDevices(of.nominees), true
	d := &Devices{Allocator: allocate.New(of.snap, of.meter, options), table: of.Table, shapes: make([]shapeDevices, len(of.Shapes))}
	c := deviceCompiler{of.Problem, d}
	c.takeBacked()
	if len(d.backed) > mostBacked {
		return &snapshot.Error{
			Code: snapshot.ErrUnsupported, Object: c.Object("group", c.Source.Name),
			Detail: fmt.Sprintf("asks for more than %d resources that device classes serve", mostBacked),
		}
	}
	for shape := range c.Shapes {
		if err := c.compileShape(shape); err != nil {
			return err
		}
	}
	c.Devices, c.Ties = d, findTies(d, &c.Placement)
	c.KeepPatterns()
	return nil
}

func needsDevices(p *Problem) bool {
	return slices.ContainsFunc(p.Shapes, func(s Shape) bool {
		return slices.ContainsFunc(s.claims, func(c claim) bool { return c.spec != nil })
	}) || slices.ContainsFunc(p.resourceNames, func(name string) bool {
		_, ok := p.snap.DeviceClassFor(name)
		return ok
	})
}

// heldDevices returns those that nominated pods keep from the group.
func heldDevices(nominees []resident) (holds []snapshot.AllocatedDevice) {
	for _, n := range nominees {
		holds = append(holds, n.Pod.NominatedDevices...)
	}
	return holds
}

// takeBacked takes the resources that classes serve out of the requests of the
// shapes. Whether they are room or devices depends on the node, so Devices counts
// them on both kinds.
func (c deviceCompiler) takeBacked() {
	d := c.devices
	for r, resource := range c.Resources {
		if _, ok := c.snap.DeviceClassFor(resource.Name()); !ok || r == len(c.Resources)-1 {
			continue
		}
		d.backed = append(d.backed, resource)
		for i := range c.Shapes {
			s := &c.Shapes[i]
			d.shapes[i].amounts = append(d.shapes[i].amounts, s.Requests[r])
			s.Requests = slices.Clone(s.Requests)
			s.Requests[r] = 0
			s.needs = slices.DeleteFunc(s.needs, func(n need) bool { return n.index == r })
		}
	}
}

func (c deviceCompiler) compileShape(shape int) (err error) {
	s, own := &c.Shapes[shape], &c.devices.shapes[shape]
	for _, entry := range s.claims {
		if entry.spec == nil {
			continue
		}
		use, err := c.compileUse(shape, entry)
		if err != nil {
			return err
		}
		own.uses = append(own.uses, use)
	}
	own.extended = map[uint]*allocate.Claim{}
	for i, resource := range c.devices.backed {
		if own.amounts[i] > 0 && len(portions(s.Pod, resource.Name())) > 0 {
			own.portioned |= 1 << i
		}
	}
	for mask := own.portioned; mask > 0 && err == nil; mask = (mask - 1) & own.portioned {
		if spec := c.extendedSpec(s.Pod, mask); spec != nil {
			own.extended[mask], err = c.devices.Compile(spec, "the extended resources of "+c.Object("pod", s.Pod.Name))
		}
	}
	s.claiming = len(own.uses) > 0 || slices.ContainsFunc(own.amounts, func(amount int64) bool { return amount > 0 })
	return err
}

func (c deviceCompiler) compileUse(shape int, entry claim) (use claimUse, err error) {
	use = claimUse{entry: entry.entry, group: entry.group}
	user := c.Object("pod", c.Shapes[shape].Pod.Name)
	if entry.group != "" {
		user = c.Object("group", entry.group)
	}
	owner := "claim " + strconv.Quote(entry.entry) + " of " + user
	if entry.shared == "" {
		use.Claim, err = c.devices.Compile(entry.spec, owner)
		return use, err
	}
	use.shared, err = c.share(entry, owner)
	if err == nil {
		use.Claim, use.shared.Users[shape] = use.shared.Claim, true
	}
	return use, err
}

// share finds a shared claim, or compiles it for its first user.
func (c deviceCompiler) share(entry claim, owner string) (*SharedClaim, error) {
	d := c.devices
	if i := slices.IndexFunc(d.Shared, func(known *SharedClaim) bool { return known.name == entry.shared }); i >= 0 {
		return d.Shared[i], nil
	}
	full, err := d.Compile(entry.spec, owner)
	if err != nil {
		return nil, err
	}
	relaxed, err := d.Relaxed(full)
	if err != nil {
		return nil, err
	}
	shared := &SharedClaim{Claim: full, Users: make(ShapeSet, len(d.shapes)), relaxed: relaxed, name: entry.shared}
	d.Shared = append(d.Shared, shared)
	c.Sharings = append(c.Sharings, Sharing{shared.Users, func() [][]ledger.Slot { return d.Regions(full) }})
	return shared, nil
}

// extendedSpec returns the claim for the backed resources of a mask, or nil if it
// would be too large.
func (c deviceCompiler) extendedSpec(pod *snapshot.Pod, mask uint) *snapshot.ClaimSpec {
	spec, left := new(snapshot.ClaimSpec), int64(snapshot.MaxClaimDevices)
	for i, resource := range c.devices.backed {
		if mask>>i&1 == 0 {
			continue
		}
		class, _ := c.snap.DeviceClassFor(resource.Name())
		for n, portion := range portions(pod, resource.Name()) {
			left -= portion
			if left < 0 {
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
