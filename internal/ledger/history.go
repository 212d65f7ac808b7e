package ledger

// A Change is one write to a store.
type Change struct {
	Kind ChangeKind
	// Slot is the node that it concerns: for a pod, where that is bound or nominated. It
	// is NoSlot if there is none. The slot may have passed to another node since, which
	// is then a change too.
	Slot Slot
	// Pod is the *P that was added or removed, and nil for the other kinds.
	Pod any
}

// A ChangeKind says what a write did.
type ChangeKind uint8

// The kinds of Change. Replacing a pod is a removal and an addition.
const (
	PodAdded ChangeKind = iota
	PodRemoved
	NodeChanged    // the node was added, replaced, removed or given another Ordinal
	DevicesChanged // the node's own devices, or what is left of them
	// SettingsChanged is a write to a namespace or a limit, and OwnerChanged one to what
	// the store's holder keeps beside it: slices, classes, claims and budgets.
	SettingsChanged
	OwnerChanged
	QueuesChanged // a queue or a flavor
)

// A History is the latest changes to a store, and so stands for its state: stores with
// equal histories are equal. It differs among equal clusters, so it may save work but
// never decide anything. The zero value is that of an empty store.
type History struct {
	// These are the ends of two lists that forks share. When the newer is full, it takes
	// the place of the older, which bounds the memory.
	newer, older *entry
}

type entry struct {
	Change
	number   int64  // from 1
	previous *entry // nil in the first of a list
}

// historySpan is the length of a full list, and so the number of changes that a
// History is sure to have.
const historySpan = 2048

func (h History) len() int64 {
	if h.newer == nil {
		return 0
	}
	return h.newer.number
}

func (h *History) add(kind ChangeKind, slot Slot) { h.append(Change{Kind: kind, Slot: slot}) }

func (h *History) append(c Change) {
	e := &entry{c, h.len() + 1, h.newer}
	if h.len()%historySpan == 0 {
		h.older, e.previous = h.newer, nil
	}
	h.newer = e
}

// back returns h without its last change, or false if it has forgotten the one before.
func (h History) back() (History, bool) {
	if h.newer.previous != nil {
		return History{h.newer.previous, h.older}, true
	}
	return History{newer: h.older}, h.older != nil || h.newer.number == 1
}

// Since calls visit for each change that tells h from an earlier history, the latest
// first. If earlier is that of a fork which went its own way, the changes that only it
// has are visited too, as undone. Since returns false if it cannot tell them all, and
// anything may then differ.
func (h History) Since(earlier History, visit func(c Change, undone bool)) bool {
	if gap := h.len() - earlier.len(); max(gap, -gap) > 2*historySpan {
		return false
	}
	ok := true
	for ok && h.newer != earlier.newer {
		if h.len() >= earlier.len() {
			visit(h.newer.Change, false)
			h, ok = h.back()
		} else {
			visit(earlier.newer.Change, true)
			earlier, ok = earlier.back()
		}
	}
	return ok
}

// History returns that of t.
func (t *Table) History() History { return t.history }
