package snapshot

import (
	"slices"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/storage"
)

// SetAttachLimits sets how many volumes each driver of a node attaches, which may be
// NoAttachLimit. A driver that is not listed has no limit either, but fails a Mount that
// NeedsDriver. Nil limits forget the node, which need not exist.
func (s *Snapshot) SetAttachLimits(node string, limits map[string]int) error {
	if err := attachLimitsFlaw(node, limits).in("attach limits", "", node); err != nil {
		return err
	}
	store, owner := s.volumes(), s.write().Owner()
	old, _ := store.Limits.Get(storage.Key{node})
	for driver := range old {
		store.Limited.Delete(owner, storage.Key{driver, node})
	}
	for driver, limit := range limits {
		if limit != NoAttachLimit {
			store.Limited.Put(owner, storage.Key{driver, node}, struct{}{})
		}
	}
	if len(limits) > 0 {
		store.Limits.Put(owner, storage.Key{node}, limits)
	} else {
		store.Limits.Delete(owner, storage.Key{node})
	}
	return nil
}

// SetAttachment adds an attachment, or replaces the one of the same name.
func (s *Snapshot) SetAttachment(a Attachment) error {
	if err := a.flaw().in("attachment", "", a.Name); err != nil {
		return err
	}
	s.RemoveAttachment(a.Name)
	store, owner := s.volumes(), s.write().Owner()
	store.Attachments.Put(owner, storage.Key{a.Name}, &a)
	store.AttachedTo.Put(owner, storage.Key{a.Node, a.Driver, a.Handle, a.Name}, &a)
	store.AttachedBy.Put(owner, storage.Key{a.Driver, a.Handle, a.Name}, &a)
	return nil
}

// RemoveAttachment removes an attachment and reports whether there was one.
func (s *Snapshot) RemoveAttachment(name string) bool {
	store := s.volumes()
	a, ok := store.Attachments.Get(storage.Key{name})
	if !ok {
		return false
	}
	owner := s.write().Owner()
	store.Attachments.Delete(owner, storage.Key{name})
	store.AttachedTo.Delete(owner, storage.Key{a.Node, a.Driver, a.Handle, name})
	store.AttachedBy.Delete(owner, storage.Key{a.Driver, a.Handle, name})
	return true
}

// detach removes the attachments of which a pod that has been removed was the last user.
func (s *Snapshot) detach(gone ledger.StoredPod[Pod]) {
	for id := range gone.Pod.Attaches() {
		attachments := slices.Collect(s.volumes().AttachedTo.Under(gone.Pod.Node, id.Driver, id.Handle))
		if len(attachments) == 0 || s.usedOn(id, gone.Slot) {
			continue
		}
		for _, a := range attachments {
			s.RemoveAttachment(a.Name)
		}
	}
}

func (s *Snapshot) usedOn(id VolumeID, slot ledger.Slot) bool {
	for range s.read().TaggedOn(ledger.VolumeTag(id.Driver, id.Handle), slot) {
		return true
	}
	return false
}
