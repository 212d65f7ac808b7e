package allocate

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/muster/muster/internal/inventory"
	"github.com/muster/muster/snapshot"
)

// A part is some requests that their constraints tie together. Equal parts are
// one. It is of one of three forms:
//
//   - A match asks that all its devices share a value of one attribute. Once the
//     value is chosen it falls into inner parts, which are again independent.
//   - A single is one request without constraints.
//   - A bundle is anything else. Only here must instances be told apart.
type part struct {
	id int
	// text is equal only for equal parts. Unlike id, it does not depend on the questions
	// that were asked before the part was made.
	text string
	// requests has the options of each request, by position. Those of a match are
	// the requests of its inner parts, in order.
	requests [][]*deviceRequest
	// attributes are all that it constrains, in inner parts too.
	attributes []int
	// needs counts the requests that have one option and use their devices up.
	needs []need
	all   bool // some option asks for all devices

	match int // the attribute of a match
	inner []repeat

	constraints []constraint // of a bundle
	// tied is set for a bundle that could otherwise pass the limit on a claim's
	// devices, or take one twice through admin access.
	tied bool
}

type repeat struct {
	*part
	times int
}

type need struct {
	deviceRequest *deviceRequest
	times         int
}

func (p *part) single() bool { return len(p.requests) == 1 && len(p.inner)+len(p.constraints) == 0 }

// A scope is what counts of a claim: some options of some requests, and a bit for
// each constraint.
type scope struct {
	options     optionSet
	constraints uint32
}

// A claimPart is a part in its place in a claim.
type claimPart struct {
	*part
	scope scope
	// origins has the claim's request for each position.
	origins []int
}

// option returns the claim's number for an option of the request at a position.
func (m *claimPart) option(position, option int) int {
	open := m.scope.options[m.origins[position]]
	for range option {
		open &= open - 1
	}
	return bits.TrailingZeros8(open)
}

// split is divide, for scopes that may come up again.
func (c *compiler) split(claim *Claim, s scope) []*claimPart {
	if s == claim.whole {
		return claim.parts
	}
	parts, ok := claim.splits[s]
	if !ok {
		parts = c.divide(claim, s)
		claim.splits = put(claim.splits, s, parts)
	}
	return parts
}

// divide returns the parts of a scope of a claim.
func (c *compiler) divide(claim *Claim, s scope) (parts []*claimPart) {
	linked, tied := inventory.NewPartition(len(claim.requests)), claim.tied(s)
	link := func(covers *optionSet) {
		first := -1
		for r := range claim.requests {
			if covers[r]&s.options[r] == 0 {
				continue
			}
			if first < 0 {
				first = r
			}
			linked.Merge(first, r)
		}
	}
	if tied {
		link(&s.options)
	}
	for i := range claim.constraints {
		if s.constraints>>i&1 != 0 {
			link(&claim.constraints[i].covers)
		}
	}
	for _, requests := range linked.Groups() {
		if s.options[requests[0]] != 0 {
			parts = append(parts, c.linkedPart(claim, claim.narrowed(s, requests), requests, tied))
		}
	}
	return parts
}

// open returns the options of a request that are in a scope.
func (c *Claim) open(s scope, request int) (options []*deviceRequest) {
	for i, option := range c.requests[request] {
		if s.options.has(request, i) {
			options = append(options, option)
		}
	}
	return options
}

// tied reports whether the requests of a scope depend on each other whatever
// their constraints.
func (c *Claim) tied(s scope) bool {
	requests, devices, admin := 0, 0, false
	for r := range c.requests {
		largest := 0
		for _, option := range c.open(s, r) {
			largest, admin = max(largest, option.count), admin || option.admin
			if option.all {
				largest = max(largest, snapshot.MaxClaimDevices)
			}
		}
		requests, devices = requests+min(largest, 1), devices+largest
	}
	return requests > 1 && (admin || devices > snapshot.MaxClaimDevices)
}

// narrowed returns s with only some requests, and the constraints that cover them.
func (c *Claim) narrowed(s scope, requests []int) (narrow scope) {
	for _, r := range requests {
		narrow.options[r] = s.options[r]
		for i := range c.constraints {
			if c.constraints[i].covers[r]&s.options[r] != 0 {
				narrow.constraints |= s.constraints & (1 << i)
			}
		}
	}
	return narrow
}

// linkedPart compiles a scope whose requests are all linked.
func (c *compiler) linkedPart(claim *Claim, s scope, requests []int, tied bool) *claimPart {
	for i, k := range claim.constraints {
		misses := func(r int) bool { return s.options[r]&^k.covers[r] != 0 }
		if s.constraints>>i&1 != 0 && !k.distinct && !slices.ContainsFunc(requests, misses) {
			return c.match(claim, s, i)
		}
	}
	return c.leaf(claim, s, requests, tied)
}

func (c *compiler) match(claim *Claim, s scope, constraint int) *claimPart {
	m := &claimPart{scope: s}
	s.constraints &^= 1 << constraint
	inner := c.divide(claim, s)
	slices.SortStableFunc(inner, func(a, b *claimPart) int { return cmp.Compare(a.text, b.text) })
	p := &part{match: claim.constraints[constraint].attribute, attributes: []int{claim.constraints[constraint].attribute}}
	id := key(nil).flag(true).number(p.match)
	for i, in := range inner {
		if i == 0 || in.part != inner[i-1].part {
			p.inner = append(p.inner, repeat{part: in.part})
		}
		p.inner[len(p.inner)-1].times++
		p.requests, p.attributes = append(p.requests, in.requests...), append(p.attributes, in.attributes...)
		m.origins, id = append(m.origins, in.origins...), id.text(in.text)
	}
	m.part = c.intern(id, p)
	return m
}

func (c *compiler) leaf(claim *Claim, s scope, requests []int, tied bool) *claimPart {
	// In order of their requests, so that the order in the spec seldom tells parts apart.
	slices.SortStableFunc(requests, func(a, b int) int { return cmp.Compare(claim.open(s, a)[0].id, claim.open(s, b)[0].id) })
	m, p := &claimPart{scope: s, origins: requests}, &part{tied: tied}
	id := key(nil).flag(false).flag(tied).number(len(requests))
	for _, r := range requests {
		options := claim.open(s, r)
		p.requests, id = append(p.requests, options), id.number(len(options))
		for _, option := range options {
			id = id.number(option.id)
		}
	}
	for i, r := range claim.constraints {
		if s.constraints>>i&1 != 0 {
			p.constraints, p.attributes = append(p.constraints, m.translate(r, p.requests)), append(p.attributes, r.attribute)
		}
	}
	slices.SortStableFunc(p.constraints, func(a, b constraint) int {
		return cmp.Or(cmp.Compare(a.attribute, b.attribute), bytes.Compare(a.covers[:], b.covers[:]))
	})
	for _, r := range p.constraints {
		id = append(id.number(r.attribute).flag(r.distinct), r.covers[:len(requests)]...)
	}
	m.part = c.intern(id, p)
	return m
}

// translate renumbers a constraint of the claim by the positions and options of m.
func (m *claimPart) translate(r constraint, requests [][]*deviceRequest) constraint {
	local := constraint{attribute: r.attribute, distinct: r.distinct}
	for position, options := range requests {
		for option := range options {
			if r.covers.has(m.origins[position], m.option(position, option)) {
				local.covers[position] |= 1 << option
			}
		}
	}
	return local
}

// intern completes p, unless an equal part is known.
func (c *compiler) intern(id key, p *part) *part {
	if known := c.partIDs[string(id)]; known != nil {
		return known
	}
	p.id, p.text = len(c.partIDs), string(id)
	c.partIDs = put(c.partIDs, p.text, p)
	for _, options := range p.requests {
		p.all = p.all || slices.ContainsFunc(options, func(k *deviceRequest) bool { return k.all })
		if len(options) > 1 || options[0].admin {
			continue
		}
		if i := slices.IndexFunc(p.needs, func(n need) bool { return n.deviceRequest == options[0] }); i >= 0 {
			p.needs[i].times++
		} else {
			p.needs = append(p.needs, need{options[0], 1})
		}
	}
	return p
}
