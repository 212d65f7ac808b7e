package snapshot

import (
	"slices"

	"github.com/muster/muster/internal/storage"
)

type (
	storageHandle = storage.Handle[Volume, StorageCapacity, Attachment] //nolint:unused // embedded in Snapshot
	volumeStore   = storage.Store[Volume, StorageCapacity, Attachment]
)

func (s *Snapshot) volumes() *volumeStore { return storage.Of(s) }

// SetVolume adds a volume, or replaces the one of the same name.
func (s *Snapshot) SetVolume(volume Volume) error {
	if err := volume.flaw().in("volume", "", volume.Name); err != nil {
		return err
	}
	s.setVolume(&volume)
	return nil
}

func (s *Snapshot) setVolume(v *Volume) {
	s.RemoveVolume(v.Name)
	store, owner := s.volumes(), s.write().Owner()
	store.Volumes.Put(owner, storage.Key{v.Name}, v)
	if claim := v.ReservedFor; claim.Name != "" {
		store.Reserved.Put(owner, storage.Key{claim.Namespace, claim.Name, v.Name}, v)
		return
	}
	for _, shelf := range v.Nodes.shelves(v.Class) {
		store.Free.Put(owner, shelf, v.Name, v)
	}
}

// RemoveVolume removes a volume and reports whether there was one.
func (s *Snapshot) RemoveVolume(name string) bool {
	v, ok := s.Volume(name)
	if !ok {
		return false
	}
	store, owner := s.volumes(), s.write().Owner()
	store.Volumes.Delete(owner, storage.Key{name})
	if claim := v.ReservedFor; claim.Name != "" {
		store.Reserved.Delete(owner, storage.Key{claim.Namespace, claim.Name, name})
		return true
	}
	for _, shelf := range v.Nodes.shelves(v.Class) {
		store.Free.Delete(owner, shelf, name)
	}
	return true
}

// Volume finds a volume by name.
func (s *Snapshot) Volume(name string) (*Volume, bool) {
	return s.volumes().Volumes.Get(storage.Key{name})
}

// shelves returns some, of which every node that matches ts looks on one.
func (ts NodeTerms) shelves(class string) (all []storage.Shelf) {
	anywhere := []storage.Shelf{{Class: class}}
	if len(ts) == 0 {
		return anywhere
	}
	for _, t := range ts {
		var listing Requirement
		byName := slices.IndexFunc(t.Name, func(r Requirement) bool { return r.Operator == In })
		byLabel := slices.IndexFunc(t.Labels, func(r Requirement) bool { return r.Operator == In && r.Key != "" })
		switch {
		case byName >= 0:
			listing = Requirement{Key: storage.NodeName, Values: t.Name[byName].Values}
		case byLabel >= 0:
			listing = t.Labels[byLabel]
		default:
			return anywhere
		}
		for _, value := range listing.Values {
			all = append(all, storage.Shelf{Class: class, Key: listing.Key, Value: value})
		}
	}
	return all
}

// SetSelectedNode records that the volume of a claim is being provisioned for a node, which
// keeps the claim's pods there. Applying a plan does so too. An empty node forgets it.
func (s *Snapshot) SetSelectedNode(namespace, claim, node string) {
	selected, key := &s.volumes().SelectedNodes, storage.Key{namespace, claim}
	switch known, _ := selected.Get(key); node {
	case known:
	case "":
		selected.Delete(s.write().Owner(), key)
	default:
		selected.Put(s.write().Owner(), key, node)
	}
}

// VolumeOf returns what is settled of the claim that a mount with a Request stands for in the
// named pod: the node that is selected for it, or else a volume that is reserved for it. If
// neither is, a plan may choose.
func (s *Snapshot) VolumeOf(namespace, pod string, m *Mount) VolumeBinding {
	if m == nil || m.Request == nil {
		return VolumeBinding{}
	}
	claim := m.ClaimName(pod)
	if node, ok := s.volumes().SelectedNodes.Get(storage.Key{namespace, claim}); ok {
		return VolumeBinding{Claim: claim, Node: node}
	}
	for v := range s.volumes().Reserved.Under(namespace, claim) {
		if uid := v.ReservedFor.UID; (uid == "" || uid == m.ClaimUID) && v.holds(m.Request) {
			return VolumeBinding{Claim: claim, Volume: v.Name}
		}
	}
	return VolumeBinding{Claim: claim}
}

// SetStorageCapacity adds a capacity, or replaces the one of the same name.
func (s *Snapshot) SetStorageCapacity(capacity StorageCapacity) error {
	if err := capacity.flaw().in("storage capacity", "", capacity.Name); err != nil {
		return err
	}
	s.RemoveStorageCapacity(capacity.Name)
	store, owner := s.volumes(), s.write().Owner()
	store.Capacities.Put(owner, storage.Key{capacity.Name}, &capacity)
	for _, shelf := range capacity.shelves() {
		store.Offered.Put(owner, shelf, capacity.Name, &capacity)
	}
	return nil
}

// RemoveStorageCapacity removes a capacity and reports whether there was one.
func (s *Snapshot) RemoveStorageCapacity(name string) bool {
	store := s.volumes()
	capacity, ok := store.Capacities.Get(storage.Key{name})
	if !ok {
		return false
	}
	owner := s.write().Owner()
	store.Capacities.Delete(owner, storage.Key{name})
	for _, shelf := range capacity.shelves() {
		store.Offered.Delete(owner, shelf, name)
	}
	return true
}

func (c *StorageCapacity) shelves() []storage.Shelf {
	return NodeTerms{{Labels: c.Nodes}}.shelves(c.Class)
}
