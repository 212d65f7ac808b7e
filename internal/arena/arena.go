// Package arena hands out many small slices from a few large blocks, for searches
// that would otherwise spend their time allocating.
package arena

// An Arena hands out slices of T and takes them all back at once. The zero value is
// ready to use.
//
// Each block is twice the size of the one before and only the latest is kept, so work
// of a steady size soon allocates nothing.
type Arena[T any] struct {
	block []T // its length is what has been handed out, and the rest is zero
}

// Take returns n zero items. Appending to them never overwrites other items.
func (a *Arena[T]) Take(n int) []T {
	a.Grow(n)
	start := len(a.block)
	a.block = a.block[:start+n]
	return a.block[start : start+n : start+n]
}

// New returns one zero item.
func (a *Arena[T]) New() *T { return &a.Take(1)[0] }

// Clone returns a copy of some items.
func (a *Arena[T]) Clone(items []T) []T { return append(a.Take(len(items))[:0], items...) }

// Grow makes room to take n more items without allocating.
func (a *Arena[T]) Grow(n int) {
	if n > cap(a.block)-len(a.block) {
		a.block = make([]T, 0, max(n, 2*cap(a.block), 16))
	}
}

// Reset takes back all items, which must not be used again. The arena then keeps
// nothing alive that they pointed to.
func (a *Arena[T]) Reset() {
	clear(a.block)
	a.block = a.block[:0]
}
