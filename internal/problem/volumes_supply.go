package problem

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/storage"
	"github.com/muster/muster/snapshot"
)

// A supply is where the requests of a group can get volumes. It reads those of a node when it is
// first asked about that node.
type supply struct {
	p        *Problem
	requests []*snapshot.VolumeRequest
	// These are by request. stocked is set if its class has a free volume at all.
	provisions []predicate
	stocked    []bool
	// farShared has the request of each shared claim that a far volume could serve.
	farShared []int

	classes []string        // of the stocked requests
	held    map[string]bool // the volumes of nominees
	pools   map[string]*pool
	shelves map[storage.Shelf]*shelf
	sites   map[ledger.Slot]*site
	parts   map[string]Part
}

// A pool is free volumes that the same nodes reach, and that serve the same requests. It is local
// if only one node can reach it, and otherwise far.
type pool struct {
	volumes []*snapshot.Volume // the smallest first
	serves  []bool             // by request
	far     bool
	number  int // depends on the order of reading, so nothing may be ranked by it
}

func (p *pool) Len() int { return len(p.volumes) }

func smallerVolume(a, b *snapshot.Volume) int {
	return cmp.Or(cmp.Compare(a.Size, b.Size), strings.Compare(a.Name, b.Name))
}

// A shelf has the pools of a storage.Shelf.
type shelf struct {
	local map[ledger.Slot][]*pool
	far   []*pool
}

// A site is what one node can get.
type site struct {
	pools  []*pool // the one with the smallest volume first
	offers []offer // by request
}

// An offer is the ways in which a claim can get its volume.
type offer struct {
	pools     []*pool
	provision bool
}

func (o offer) none() bool { return len(o.pools) == 0 && !o.provision }

func newSupply(p *Problem) *supply {
	s := &supply{
		p: p, requests: p.volumes.requests, held: map[string]bool{},
		pools: map[string]*pool{}, shelves: map[storage.Shelf]*shelf{}, sites: map[ledger.Slot]*site{}, parts: map[string]Part{},
	}
	for _, r := range s.requests {
		stocked := storage.Of(p.snap).Free.HasClass(r.Class)
		s.stocked, s.provisions = append(s.stocked, stocked), append(s.provisions, s.provisioner(r))
		if stocked && !slices.Contains(s.classes, r.Class) {
			s.classes = append(s.classes, r.Class)
		}
	}
	for _, n := range p.nominees {
		for _, volume := range constraintsOf(n.Pod).NominatedVolumes {
			s.held[volume] = true
		}
	}
	return s
}

// provisioner returns the nodes for which a volume can be made.
func (s *supply) provisioner(r *snapshot.VolumeRequest) predicate {
	offered := &storage.Of(s.p.snap).Offered
	return func(slot ledger.Slot) bool {
		node := s.p.Node(slot)
		if allowed := r.Provisionable && r.Topology.Matches(node); !allowed || !r.NeedsCapacity {
			return allowed
		}
		for shelf := range offered.For(r.Class, node.Name, node.Labels) {
			for capacity := range offered.On(shelf) {
				if r.Size <= capacity.Size && capacity.Nodes.Matches(node.Labels) {
					return true
				}
			}
		}
		return false
	}
}

func (s *supply) at(slot ledger.Slot) *site {
	if known := s.sites[slot]; known != nil {
		return known
	}
	here, node := &site{offers: make([]offer, len(s.requests))}, s.p.Node(slot)
	for _, class := range s.classes {
		for name := range storage.Of(s.p.snap).Free.For(class, node.Name, node.Labels) {
			shelf := s.shelf(name)
			here.pools = append(append(here.pools, shelf.local[slot]...), shelf.far...)
		}
	}
	here.pools = slices.DeleteFunc(here.pools, func(p *pool) bool { return !p.volumes[0].Nodes.Matches(node) })
	slices.SortFunc(here.pools, func(a, b *pool) int { return smallerVolume(a.volumes[0], b.volumes[0]) })
	here.pools = slices.Compact(here.pools)
	for r := range here.offers {
		here.offers[r].provision = s.provisions[r](slot)
		for _, p := range here.pools {
			if p.serves[r] {
				here.offers[r].pools = append(here.offers[r].pools, p)
			}
		}
	}
	s.sites[slot] = here
	return here
}

// shelf gathers volumes into pools. Those of a pool are all on the same shelves, so the first of
// these that is read completes it.
func (s *supply) shelf(name storage.Shelf) *shelf {
	if known := s.shelves[name]; known != nil {
		return known
	}
	read, earlier, listed := new(shelf), len(s.pools), map[*pool]bool{}
	serves := make([]bool, len(s.requests))
	var key []byte
	for v := range storage.Of(s.p.snap).Free.On(name) {
		key = key[:0]
		for r, request := range s.requests {
			serves[r] = v.Serves(request)
			key = fingerprint.AppendBool(key, serves[r])
		}
		if s.held[v.Name] || !slices.Contains(serves, true) {
			continue
		}
		key = fingerprint.Append(key, &v.Nodes)
		p := s.pools[string(key)]
		if p == nil {
			p = &pool{serves: slices.Clone(serves), number: len(s.pools)}
			s.pools[string(key)] = p
		}
		if p.number >= earlier {
			p.volumes = append(p.volumes, v)
		}
		if !listed[p] {
			listed[p] = true
			read.add(p, s.p.Table)
		}
	}
	for p := range listed {
		slices.SortFunc(p.volumes, smallerVolume)
	}
	s.shelves[name] = read
	return read
}

func (s *shelf) add(p *pool, t *ledger.Table) {
	home, local := homeOf(p.volumes[0], t)
	switch {
	case !local:
		p.far, s.far = true, append(s.far, p)
	case s.local == nil:
		s.local = map[ledger.Slot][]*pool{home: {p}}
	default:
		s.local[home] = append(s.local[home], p)
	}
}

// homeOf returns the only node that could reach a volume, which may be NoSlot. It knows the usual
// ways to say so. Taking a volume to be far when it is not costs only time.
func homeOf(v *snapshot.Volume, t *ledger.Table) (home ledger.Slot, local bool) {
	if len(v.Nodes) != 1 {
		return ledger.NoSlot, false
	}
	for _, r := range v.Nodes[0].Name {
		if r.Operator != snapshot.In || len(r.Values) != 1 {
			continue
		}
		if slot, present := t.Slot(r.Values[0]); present {
			return slot, true
		}
		return ledger.NoSlot, true
	}
	for _, r := range v.Nodes[0].Labels {
		if r.Operator != snapshot.In || len(r.Values) != 1 {
			continue
		}
		switch nodes := t.NodesWith(r.Key, r.Values[0]); len(nodes) {
		case 0:
			return ledger.NoSlot, true
		case 1:
			return nodes[0], true
		}
	}
	return ledger.NoSlot, false
}

// hasFar reports whether a far volume serves a request. It may read all that are free in the class.
func (s *supply) hasFar(request int) bool {
	r := s.requests[request]
	for v := range storage.Of(s.p.snap).Free.OfClass(r.Class) {
		if _, local := homeOf(v, s.p.Table); !local && !s.held[v.Name] && v.Serves(r) {
			return true
		}
	}
	return false
}

// regions returns the nodes of each far pool that serves a request, and on its own each node
// that can get a volume but reaches none of those.
func (s *supply) regions(request int) (regions [][]ledger.Slot) {
	index := map[*pool]int{}
	for _, slot := range s.p.Cluster.Nodes() {
		o := s.at(slot).offers[request]
		alone := !o.none()
		for _, p := range o.pools {
			if !p.far {
				continue
			}
			if _, known := index[p]; !known {
				index[p], regions = len(regions), append(regions, nil)
			}
			alone, regions[index[p]] = false, append(regions[index[p]], slot)
		}
		if alone {
			regions = append(regions, []ledger.Slot{slot})
		}
	}
	return regions
}

// partOf is equal for nodes between which pods can move without a change to whether all claims
// can be met, as long as each node meets its own.
func (s *supply) partOf(slot ledger.Slot) Part {
	here := s.at(slot)
	far := slices.ContainsFunc(here.pools, func(p *pool) bool { return p.far })
	local := slices.ContainsFunc(here.pools, func(p *pool) bool { return !p.far })
	// A volume that is the node's alone serves a shared claim only if all its users are there.
	gathers := slices.ContainsFunc(s.farShared, func(r int) bool { return local || here.offers[r].provision })
	switch {
	case far && local || gathers:
		return -Part(slot + 1)
	case !far:
		return NoPart
	}
	var key []byte
	for _, o := range here.offers {
		key = fingerprint.AppendBool(key, o.provision)
	}
	for _, p := range here.pools {
		key = binary.AppendUvarint(key, uint64(p.number))
	}
	if s.parts[string(key)] == NoPart {
		s.parts[string(key)] = Part(len(s.parts) + 1)
	}
	return s.parts[string(key)]
}

// appendKind appends all that decides which claims a node could meet on its own.
func (s *supply) appendKind(key []byte, slot ledger.Slot) []byte {
	here := s.at(slot)
	for _, o := range here.offers {
		key = fingerprint.AppendBool(key, o.provision)
	}
	for _, p := range here.pools {
		key = binary.AppendUvarint(key, uint64(p.Len()))
		for _, serves := range p.serves {
			key = fingerprint.AppendBool(key, serves)
		}
	}
	return key
}
