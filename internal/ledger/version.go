package ledger

import "github.com/muster/muster/internal/cow"

// A Version stands for one write to a store. No two writes have the same, whatever
// forks they are made in.
type Version struct {
	owner  *cow.Owner
	number uint64
}

// Versions say when a store last changed. They depend on its history, so they may
// save work but never decide anything.
type Versions struct {
	Changed Version
	// Eased is the last write that did more than take room or devices. The other
	// writes help no group, unless it needs pods near it or is short of members.
	Eased Version
}
