package tiny

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/storage"
	"github.com/muster/muster/snapshot"
)

// diskDriver is the one that nodes may limit.
const diskDriver = "disk"

// Storage is the volumes of a case.
type Storage struct {
	Volumes       []snapshot.Volume
	Capacities    []snapshot.StorageCapacity
	Attachments   []snapshot.Attachment
	AttachLimits  map[string]map[string]int // by node
	SelectedNodes map[string]string         // by claim
}

func (s Storage) record(snap *snapshot.Snapshot) error {
	err := errors.Join(setAll(s.Volumes, snap.SetVolume), setAll(s.Capacities, snap.SetStorageCapacity), setAll(s.Attachments, snap.SetAttachment))
	for _, node := range slices.Sorted(maps.Keys(s.AttachLimits)) {
		err = errors.Join(err, snap.SetAttachLimits(node, s.AttachLimits[node]))
	}
	for claim, node := range s.SelectedNodes {
		snap.SetSelectedNode("", claim, node)
	}
	return err
}

// addStorage makes too few volumes and places for every pod to have what it would like.
func (d *decoder) addStorage() {
	s := &d.Storage
	s.AttachLimits, s.SelectedNodes = map[string]map[string]int{}, map[string]string{}
	for _, node := range d.Nodes {
		if limit := oneOf(d, -1, snapshot.NoAttachLimit, 1, 1, 2, 2, 3, 0); limit >= 0 {
			s.AttachLimits[node.Name] = map[string]int{diskDriver: limit}
		}
		if d.pick(2) == 1 {
			nodes := oneOf(d, d.labelled(Host), d.labelled(Rack), nil)
			s.Capacities = append(s.Capacities, snapshot.StorageCapacity{Name: node.Name, Class: "fast", Nodes: nodes, Size: int64(1 + d.pick(3))})
		}
		if d.pick(5) == 4 {
			id := snapshot.VolumeID{Driver: diskDriver, Handle: d.handle()}
			s.Attachments = append(s.Attachments, snapshot.Attachment{Name: node.Name, Node: node.Name, VolumeID: id})
		}
	}
	for i := range d.pick(7) {
		v := snapshot.Volume{Name: fmt.Sprint("volume-", i), Class: oneOf(d, "local", "local", "fast"), Size: oneOf[int64](d, 1, 2, 3, 3), Nodes: d.reach()}
		if d.pick(10) == 9 {
			v.ReservedFor.Name = d.claimName()
		}
		s.Volumes = append(s.Volumes, v)
	}
	if d.pick(6) == 5 {
		s.SelectedNodes[d.claimName()] = d.someNode()
	}
	for range 2 {
		r := &snapshot.VolumeRequest{Class: oneOf(d, "local", "fast"), Size: oneOf[int64](d, 1, 1, 2, 3)}
		if r.Class == "fast" {
			r.Provisionable, r.NeedsCapacity, r.Topology = true, d.pick(2) == 1, oneOf(d, nil, snapshot.NodeTerms{{Labels: d.labelled(Block)}})
		}
		d.requests = append(d.requests, r)
	}
}

func (d *decoder) handle() string    { return oneOf(d, "h0", "h1", "h2") }
func (d *decoder) claimName() string { return oneOf(d, "common-0", "g-0-own-0", "g-1-own-1") }

// labelled selects the domain of some node.
func (d *decoder) labelled(key string) snapshot.Selector {
	return snapshot.MatchLabels(map[string]string{key: oneOf(d, d.Nodes...).Labels[key]})
}

func (d *decoder) reach() snapshot.NodeTerms {
	switch d.pick(8) {
	case 0:
		return nil
	case 1:
		return snapshot.NodeTerms{{Labels: d.labelled(Block)}}
	case 2:
		return snapshot.NodeTerms{{Labels: d.labelled(Rack)}}
	case 3:
		return snapshot.NodeTerms{{Labels: d.labelled(Rack)}, {Labels: d.labelled(Host)}}
	case 4:
		return snapshot.NodeTerms{{Name: snapshot.Selector{{Operator: snapshot.In, Values: []string{d.someNode()}}}}}
	default:
		return snapshot.NodeTerms{{Labels: d.labelled(Host)}}
	}
}

// mounts are bound, a pod's own or shared. The name of a claim decides what it asks for.
func (d *decoder) mounts() (mounts []snapshot.Mount) {
	for range oneOf(d, 1, 1, 1, 2, 0) {
		i := d.pick(len(d.requests))
		m := snapshot.Mount{Request: d.requests[i]}
		if m.Request.Provisionable {
			m.Driver = diskDriver
		}
		switch d.pick(8) {
		case 0, 1:
			m = snapshot.Mount{Driver: diskDriver, Handle: d.handle(), NeedsDriver: d.pick(4) == 3}
		case 2:
			m = snapshot.Mount{Claim: "bound", PerPod: true, Driver: diskDriver}
		case 3:
			m.Claim = fmt.Sprint("common-", i)
		default:
			m.Claim, m.PerPod = fmt.Sprint("own-", i), true
		}
		mounts = append(mounts, m)
	}
	return mounts
}

// withoutRequests returns constraints whose claims are taken to have their volumes.
func withoutRequests(c *snapshot.Constraints, but func(*snapshot.Mount) bool) *snapshot.Constraints {
	if c == nil || len(c.Mounts) == 0 {
		return c
	}
	loose := *c
	loose.Mounts = slices.Clone(c.Mounts)
	for i := range loose.Mounts {
		if m := &loose.Mounts[i]; but == nil || !but(m) {
			m.Request = nil
		}
	}
	return &loose
}

// withVolumes returns the plan with volumes for its claims, if there are any that will do. It
// asks the checker which would serve each claim alone, and tries every way to share those out.
func withVolumes(snap *snapshot.Snapshot, plan snapshot.Plan, loose *snapshot.PodGroup) snapshot.Plan {
	pods := map[string]snapshot.Pod{}
	walk(plan.Group, nil, 0, func(g *snapshot.PodGroup, _ snapshot.Topology, _ int) {
		for _, pod := range g.Pods {
			pods[pod.Name] = pod
		}
	})
	var options [][]snapshot.VolumeBinding
	seen := map[string]bool{}
	for _, b := range plan.Bindings {
		for i, c := 0, pods[b.Pod].Constraints; c != nil && i < len(c.Mounts); i++ {
			claim := c.Mounts[i].ClaimName(b.Pod)
			if c.Mounts[i].Request == nil || seen[claim] {
				continue
			}
			alone := *loose
			alone.Pods = slices.Clone(loose.Pods)
			for k := range alone.Pods {
				name := alone.Pods[k].Name
				alone.Pods[k].Constraints = withoutRequests(pods[name].Constraints, func(m *snapshot.Mount) bool { return m.ClaimName(name) == claim })
			}
			all := []snapshot.VolumeBinding{{Claim: claim, Node: b.Node}}
			for v := range storage.Of(snap).Volumes.Under() {
				all = append(all, snapshot.VolumeBinding{Claim: claim, Volume: v.Name})
			}
			seen[claim], options = true, append(options, slices.DeleteFunc(all, func(v snapshot.VolumeBinding) bool {
				return snap.Verify(snapshot.Plan{Group: &alone, Bindings: plan.Bindings, Volumes: []snapshot.VolumeBinding{v}}) != nil
			}))
		}
	}
	plan.Volumes, _ = shareOut(options, nil)
	return plan
}

// shareOut takes one of each of the options after those chosen, and no volume twice.
func shareOut(options [][]snapshot.VolumeBinding, chosen []snapshot.VolumeBinding) ([]snapshot.VolumeBinding, bool) {
	if len(chosen) == len(options) {
		return chosen, true
	}
	for _, b := range options[len(chosen)] {
		if b.Volume != "" && slices.ContainsFunc(chosen, func(other snapshot.VolumeBinding) bool { return other.Volume == b.Volume }) {
			continue
		}
		if all, ok := shareOut(options, append(chosen, b)); ok {
			return all, true
		}
	}
	return nil, false
}

// settledVolumes tells a pod from the others of its role if something is settled of its claims.
func settledVolumes(snap *snapshot.Snapshot, pod snapshot.Pod) (text string) {
	for i := 0; pod.Constraints != nil && i < len(pod.Constraints.Mounts); i++ {
		b := snap.VolumeOf("", pod.Name, &pod.Constraints.Mounts[i])
		text += " " + b.Volume + b.Node
	}
	return text
}
