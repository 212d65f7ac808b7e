package solve

// A heap is a binary heap whose first item comes before all others. Unlike container/heap it
// allocates nothing to push, and makes no call to move an item.
type heap[T interface{ Before(T) bool }] struct {
	items []T
	// moved, if not nil, is told the new place of each item that gets one.
	moved func(item T, place int)
}

func (h *heap[T]) push(item T) {
	h.items = append(h.items, item)
	h.replace(len(h.items)-1, item)
}

func (h *heap[T]) remove(place int) {
	last := h.items[len(h.items)-1]
	h.items = h.items[:len(h.items)-1]
	if place < len(h.items) {
		h.replace(place, last)
	}
}

// replace drops the item in a place, and adds another.
func (h *heap[T]) replace(place int, item T) {
	for place > 0 && item.Before(h.items[(place-1)/2]) {
		h.put(place, h.items[(place-1)/2])
		place = (place - 1) / 2
	}
	for child := 2*place + 1; child < len(h.items); child = 2*place + 1 {
		if child+1 < len(h.items) && h.items[child+1].Before(h.items[child]) {
			child++
		}
		if !h.items[child].Before(item) {
			break
		}
		h.put(place, h.items[child])
		place = child
	}
	h.put(place, item)
}

func (h *heap[T]) put(place int, item T) {
	h.items[place] = item
	if h.moved != nil {
		h.moved(item, place)
	}
}

// A cursor reads a heap in order and leaves it as it is, in O(k log k) for the first k items.
type cursor[T interface{ Before(T) bool }] struct {
	items []T
	// unread has the items that are not read and whose parents are.
	unread heap[placed[T]]
}

type placed[T interface{ Before(T) bool }] struct {
	item  T
	place int
}

func (a placed[T]) Before(b placed[T]) bool { return a.item.Before(b.item) }

// open starts on a heap, which must not change while it is read.
func (c *cursor[T]) open(h *heap[T]) {
	c.items, c.unread.items = h.items, c.unread.items[:0]
	c.reach(0)
}

func (c *cursor[T]) next() (item T, ok bool) {
	if len(c.unread.items) == 0 {
		return item, false
	}
	first := c.unread.items[0]
	c.unread.remove(0)
	c.reach(2*first.place + 1)
	c.reach(2*first.place + 2)
	return first.item, true
}

func (c *cursor[T]) reach(place int) {
	if place < len(c.items) {
		c.unread.push(placed[T]{c.items[place], place})
	}
}
