package ledger

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// since returns the slots of the changes that were made, and of those that were undone.
func since(now, earlier History) (made, undone []Slot, ok bool) {
	ok = now.Since(earlier, func(c Change, isUndone bool) {
		if isUndone {
			undone = append(undone, c.Slot)
		} else {
			made = append(made, c.Slot)
		}
	})
	return made, undone, ok
}

func extended(h History, slots ...Slot) History {
	for _, slot := range slots {
		h.add(PodAdded, slot)
	}
	return h
}

func TestSinceFindsBothBranches(t *testing.T) {
	for _, before := range []int{0, 1, historySpan - 2, historySpan - 1, historySpan, 3*historySpan - 1} {
		common := extended(History{}, make([]Slot, before)...)
		made, undone, ok := since(extended(common, 1, 2, 3), extended(common, 4, 5))
		assert.True(t, ok, before)
		assert.Equal(t, []Slot{3, 2, 1}, made, before)
		assert.Equal(t, []Slot{5, 4}, undone, before)
	}
}

func TestSinceKnowsWhatItHasForgotten(t *testing.T) {
	earlier := extended(History{}, make([]Slot, historySpan)...)
	made, _, ok := since(extended(earlier, make([]Slot, historySpan)...), earlier)
	assert.True(t, ok)
	assert.Len(t, made, historySpan)

	_, _, ok = since(extended(earlier, make([]Slot, historySpan+1)...), earlier)
	assert.False(t, ok)
	_, _, ok = since(extended(earlier, make([]Slot, historySpan+1)...), extended(History{}, make([]Slot, 2*historySpan+1)...))
	assert.False(t, ok, "another cluster")
}
