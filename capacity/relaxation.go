package capacity

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/muster/muster/internal/budget"
	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/internal/solve"
	"github.com/muster/muster/snapshot"
)

// A relaxation is the pods of all groups as shapes, and the nodes as room for those. Whatever
// can be bound is a packing of it, so what it cannot hold for a price, nothing can.
type relaxation struct {
	shapes []pack.Shape
	crowds []int // by shape, that of its relation
	// nodes are the sites of the cluster that have room for some pod, and offered the same of the offers.
	nodes, offered []*site
	members        map[podName]*member

	// room is a group with one pod for each profile, without any rule but its requests and claims. It
	// answers for the devices that pods of different groups share a node for.
	room     *solve.Search
	doubtful bool
}

// Each node takes memory for each shape, and each pod may need a node.
const (
	mostShapesTimesSites = 1 << 24
	mostShapesTimesPods  = 1 << 26
)

// A trait is what the pods of one shape have in common.
type trait struct {
	room, eligible int
	relation
}

func (v *survey) relax() (*relaxation, error) {
	x := &relaxation{members: v.members, doubtful: v.doubtful}
	roomOf, err := x.openRoom(v)
	if err != nil {
		return nil, err
	}
	sites := v.usable()
	relations := newRelations(v.sample, v.needs, func(key string) bool {
		return !slices.ContainsFunc(sites, func(i int) bool { return !v.sites[i].spans([]string{key}) })
	})
	var traits []trait
	var numbers fingerprint.Numbering[trait]
	for _, n := range v.needs {
		for _, m := range n.pods {
			t := trait{roomOf[m.shape], v.profiles[m.shape].eligible, relations.of(m)}
			if relations.lacksCompany(m.pod) {
				t.eligible = v.setOf(make([]byte, len(v.sites)))
			}
			if m.shape = numbers.Of(&t); m.shape == len(traits) {
				traits = append(traits, t)
			}
		}
	}
	if most := min(mostShapesTimesSites/max(len(sites), 1), mostShapesTimesPods/len(v.members)); len(traits) > most {
		return nil, &snapshot.Error{Code: snapshot.ErrUnsupported, Object: "groups", Detail: fmt.Sprintf(
			"their %d pods are of %d shapes, and with %d nodes and offers that have room the most is %d", len(v.members), len(traits), len(sites), most)}
	}
	x.setShapes(traits)
	for _, i := range sites {
		x.addSite(v, i, traits)
	}
	x.doubtful = x.doubtful || x.overstates(relations, v.offers)
	return x, nil
}

// usable returns the indexes of the sites that some pod may use.
func (v *survey) usable() (sites []int) {
	for i := range v.sites {
		if slices.ContainsFunc(v.sets, func(set string) bool { return set[i] > 0 }) {
			sites = append(sites, i)
		}
	}
	return sites
}

// openRoom returns the shape there of each profile.
func (x *relaxation) openRoom(v *survey) ([]int, error) {
	users := map[podName]int{}
	for _, m := range v.members {
		for _, ref := range m.pod.Claims {
			users[podName{m.pod.Namespace, ref.Claim}]++
		}
	}
	group := &snapshot.PodGroup{Namespace: "/", Priority: math.MinInt32} // no pod of the cluster is in it
	for i, p := range v.profiles {
		pod := snapshot.Pod{Name: strconv.Itoa(i), Requests: p.pod.Requests, Portions: p.pod.Portions}
		for _, ref := range p.pod.Claims {
			// A claim that pods share is left out, or it would be counted for each.
			if claim, ok := v.sample.Claim(p.pod.Namespace, ref.Claim); ok && claim.Allocation == nil && users[podName{claim.Namespace, claim.Name}] == 1 {
				ref.Spec = claim.Spec
			}
			if ref.Spec != nil {
				pod.Claims = append(pod.Claims, snapshot.ClaimRef{Name: ref.Name, Spec: ref.Spec})
			}
		}
		// The fewest nominated pods hold room against the highest priority.
		group.Pods, group.Priority = append(group.Pods, pod), max(group.Priority, p.pod.Priority)
	}
	prepared, err := solve.Prepare(group)
	if err != nil {
		return nil, err
	}
	if x.room, err = v.unfiltered.Open(v.sample, prepared, budget.New(v.overtime, budget.Default)); err != nil {
		return nil, err
	}
	roomOf := make([]int, len(v.profiles))
	for _, lot := range x.room.Lots {
		for _, pod := range lot.Pods {
			i, _ := strconv.Atoi(pod.Name)
			roomOf[i] = lot.Shape
		}
	}
	return roomOf, nil
}

func (x *relaxation) setShapes(traits []trait) {
	x.shapes = make([]pack.Shape, len(traits))
	for s := range traits {
		x.shapes[s].Requests, x.crowds = x.room.Shapes[traits[s].room].Requests, append(x.crowds, traits[s].crowd)
		for other := range s {
			if a, b := &traits[s].relation, &traits[other].relation; a.repels(b) || b.repels(a) {
				x.shapes[s].Apart, x.shapes[other].Apart = append(x.shapes[s].Apart, other), append(x.shapes[other].Apart, s)
			}
		}
	}
}

func (x *relaxation) addSite(v *survey, i int, traits []trait) {
	at := v.sites[i]
	at.room.Most = make([]int, len(traits))
	for _, resource := range x.room.Resources {
		at.room.Free = append(at.room.Free, resource.Free(at.slot))
	}
	for s := range traits {
		t, most := &traits[s], len(v.members)
		if t.repels(&t.relation) {
			most = 1
		}
		if v.sets[t.eligible][i] == 0 {
			continue
		}
		for r, request := range x.shapes[s].Requests {
			if request > 0 {
				most = int(min(int64(most), at.room.Free[r]/request))
			}
		}
		at.room.Most[s] = x.room.MostBeside(at.slot, nil, t.room, most)
	}
	if x.room.Patterned() {
		pattern := make([]int, len(x.room.Shapes))
		at.room.Kind, at.room.Limit = x.room.KindOf(at.slot), func(pods []int, shape, most int) int {
			if !x.room.Shapes[traits[shape].room].Claiming() {
				return most
			}
			clear(pattern)
			for s, n := range pods {
				pattern[traits[s].room] += n
			}
			v.meter.Spend(30 + len(pods))
			return x.room.MostBeside(at.slot, pattern, traits[shape].room, most)
		}
	}
	if at.offer == nil {
		x.nodes = append(x.nodes, at)
	} else {
		x.offered = append(x.offered, at)
	}
}

// overstates reports whether the relaxation may have a rule where there is none: anti-affinity on a
// node that lacks a hostname, or from the daemons of a node that is never bought.
func (x *relaxation) overstates(r *relations, offers []*offer) bool {
	for _, o := range offers {
		for i := range o.Daemons {
			if r.reachFar(&o.Daemons[i]) {
				return true
			}
		}
	}
	return slices.ContainsFunc(r.terms, func(t term) bool { return t.kind == antiAffinity && t.TopologyKey == hostname }) && !r.onAll(hostname)
}

// sound reports whether proofs may rest on the relaxation and on all that it has answered so far.
func (x *relaxation) sound() bool { return !x.doubtful && x.room.Devices.Sure() }

// demandOf returns the pods of each shape.
func (x *relaxation) demandOf(members []*member) []int {
	demand := make([]int, len(x.shapes))
	for _, m := range members {
		demand[m.shape]++
	}
	return demand
}

// batchesOf returns the pods of each shape that has any, in order of shape.
func batchesOf(members []*member) (batches []pack.Batch) {
	for _, m := range members {
		i, known := slices.BinarySearchFunc(batches, m.shape, func(b pack.Batch, shape int) int { return b.Shape - shape })
		if !known {
			batches = slices.Insert(batches, i, pack.Batch{Shape: m.shape})
		}
		batches[i].Pods++
	}
	return batches
}

// likeness returns a text that is equal for ties that the relaxation does not tell apart.
func (t *tie) likeness() string {
	key := fingerprint.Append(nil, &t.path)
	for _, b := range batchesOf(t.members) {
		key = mapkey.Append(key, b.Shape, b.Pods)
	}
	return string(key)
}

// undominated returns the offers without those for which another, in the same domains of some keys
// and with at least so many units, holds as much and costs no more.
func (x *relaxation) undominated(keys []string, units int) (kept []*site) {
	rivals := map[string][]*site{}
	for _, s := range slices.SortedStableFunc(slices.Values(x.offered), byPrice) {
		domain := s.domain(keys)
		dominates := func(k *site) bool {
			return k.offer.max >= units && k.offer.nodes() >= s.offer.nodes() && k.room.Holds(s.room)
		}
		if !slices.ContainsFunc(rivals[domain], dominates) {
			kept, rivals[domain] = append(kept, s), append(rivals[domain], s)
		}
	}
	return kept
}
