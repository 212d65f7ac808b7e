package pack

import "slices"

// A load is a bin that lists its shapes, so that going through its pods does not take time in
// proportion to the number of all shapes.
type load struct {
	bin
	class *class
	held  []int // the shapes of which it has pods
}

func (p *Packer) newLoad(c *class) *load {
	l := &load{class: c}
	l.reset(p.shapes, c, make([]int, len(p.shapes)))
	return l
}

// put adds n pods of a shape, or takes them out if n is negative.
func (l *load) put(s, n int) {
	had := l.pattern[s] > 0
	l.add(s, n)
	switch has := l.pattern[s] > 0; {
	case has && !had:
		l.held = append(l.held, s)
	case had && !has:
		i := slices.Index(l.held, s)
		l.held = slices.Delete(l.held, i, i+1)
	}
}

// A Batch is some pods of one shape.
type Batch struct{ Shape, Pods int }

// batches returns the pods of the load.
func (l *load) batches() []Batch {
	batches := make([]Batch, len(l.held))
	for i, s := range l.held {
		batches[i] = Batch{s, l.pattern[s]}
	}
	return batches
}

// set replaces the pods of the load by some that fit it.
func (l *load) set(batches []Batch) {
	for _, s := range l.held {
		l.add(s, -l.pattern[s])
	}
	l.held = l.held[:0]
	for _, b := range batches {
		l.put(b.Shape, b.Pods)
	}
}

func (l *load) worth(worths []float64) (worth float64) {
	for _, s := range l.held {
		worth += float64(worths[s] * float64(l.pattern[s]))
	}
	return worth
}

// A pool is the pods that have no node.
type pool struct {
	pods []int // by shape
	// shapes has those with pods. It may have others too, until the next call of waiting.
	shapes []int
	listed []bool
	size   int
}

func newPool(demand []int) *pool {
	p := &pool{pods: make([]int, len(demand)), listed: make([]bool, len(demand))}
	for s, n := range demand {
		p.add(s, n)
	}
	return p
}

// add adds n pods of a shape, or takes them out if n is negative.
func (p *pool) add(s, n int) {
	p.pods[s], p.size = p.pods[s]+n, p.size+n
	if n > 0 && !p.listed[s] {
		p.shapes, p.listed[s] = append(p.shapes, s), true
	}
}

// waiting returns the shapes that have pods, until the pool next gains one.
func (p *pool) waiting() []int {
	p.shapes = slices.DeleteFunc(p.shapes, func(s int) bool {
		p.listed[s] = p.pods[s] > 0
		return !p.listed[s]
	})
	return p.shapes
}

// place moves n pods of a shape to a load, or back if n is negative.
func (p *pool) place(l *load, s, n int) {
	l.put(s, n)
	p.add(s, -n)
}

// placeAll moves as much of some batches to an empty load as the pool has.
func (p *pool) placeAll(l *load, batches []Batch) {
	for _, b := range batches {
		p.place(l, b.Shape, min(b.Pods, p.pods[b.Shape]))
	}
}

// recall takes back all the pods of a load.
func (p *pool) recall(l *load) {
	for _, s := range l.held {
		p.add(s, l.pattern[s])
	}
	l.set(nil)
}
