package pack

// A subset is the shapes that a demand has pods of, numbered afresh, so that a search for a few
// does not pay for all.
type subset struct {
	shapes  []Shape
	demand  []int
	members []int // by shape, its number among all
	of      int   // how many those are
}

func newSubset(shapes []Shape, demand []int) *subset {
	sub, number := &subset{of: len(shapes)}, make([]int, len(shapes))
	for s, n := range demand {
		if n > 0 {
			number[s], sub.members, sub.demand = len(sub.members), append(sub.members, s), append(sub.demand, n)
		}
	}
	for _, s := range sub.members {
		shape := Shape{Requests: shapes[s].Requests}
		for _, other := range shapes[s].Apart {
			if demand[other] > 0 {
				shape.Apart = append(shape.Apart, number[other])
			}
		}
		sub.shapes = append(sub.shapes, shape)
	}
	return sub
}

// node returns a node in the subset's numbers.
func (sub *subset) node(node Node) Node {
	if len(sub.members) == sub.of {
		return node
	}
	narrow := Node{Free: node.Free, Most: make([]int, len(sub.members)), Kind: node.Kind}
	for i, s := range sub.members {
		narrow.Most[i] = node.Most[s]
	}
	if node.Limit != nil {
		wide := make([]int, sub.of)
		narrow.Limit = func(pattern []int, shape, most int) int {
			for i, s := range sub.members {
				wide[s] = pattern[i]
			}
			return node.Limit(wide, sub.members[shape], most)
		}
	}
	return narrow
}

// widen gives batches their numbers among all shapes, in place.
func (sub *subset) widen(batches []Batch) []Batch {
	for i := range batches {
		batches[i].Shape = sub.members[batches[i].Shape]
	}
	return batches
}
