package snapshot

import "sync"

// Shared is one cluster state for many schedulers. Each plans on a fork, holding no
// lock, and then commits, as in Omega (Schwarzkopf and others, 2013). It is safe for
// concurrent use. The zero value is an empty cluster.
type Shared struct {
	mu   sync.RWMutex
	snap *Snapshot // nil until the first write, in the zero value
}

// NewShared returns a state that begins as a fork of snap.
func NewShared(snap *Snapshot) *Shared { return &Shared{snap: snap.Fork()} }

// Fork returns the present state, which is the caller's to keep or to write.
func (s *Shared) Fork() *Snapshot {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.snap.Fork()
}

// Commit is [Snapshot.Apply] on the present state. It rechecks the rules that the
// plan's pods depend on and compares no versions, so changes elsewhere do not
// conflict. After an [ErrConflict], which says what no longer holds, plan again on
// a new fork.
func (s *Shared) Commit(plan Plan) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.snap == nil {
		s.snap = new(Snapshot)
	}
	return s.snap.Apply(plan)
}

// Update makes all the writes of change, or none if it fails or panics. Other calls
// wait meanwhile, so change must not use s, nor keep its argument.
func (s *Shared) Update(change func(*Snapshot) error) error {
	if change == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.snap.Fork()
	if err := change(next); err != nil {
		return err
	}
	s.snap = next
	return nil
}
