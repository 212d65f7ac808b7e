package allocate

import "slices"

// read picks the devices of the next instance of a plan, as the point has them.
func (g *program) read(p *part, ways plan, position int) {
	w := ways[slices.IndexFunc(ways, func(w *way) bool { return w.served < g.point[w.uses] })]
	for i, inner := range p.inner {
		for range inner.times {
			g.read(inner.part, w.inner[i], position)
			position += len(inner.requests)
		}
	}
	if w.served == 0 {
		g.deal(w)
	}
	for i, takes := range w.takes {
		t := takes[0]
		for k := range int64(t.lane.size) {
			g.take(taken{lane: t.lane, device: t.units[w.served+k*g.point[w.uses]], position: uint8(position + i), option: uint8(t.option)})
		}
	}
	w.served++
}

// deal leaves each request of a way with the option that it uses, and gives that its
// units. Use i of n has units i, n+i and so on. A device that is there more than
// once is in one run, no longer than n, so no use has it twice.
func (g *program) deal(w *way) {
	var hands [][]int
	for i, takes := range w.takes {
		t := takes[slices.IndexFunc(takes, func(t *take) bool { return g.point[t.uses] > 0 })]
		w.takes[i] = []*take{t}
		for j, from := range t.lots {
			n := int(g.point[t.amounts[j]])
			if t.lane.admin {
				t.units = append(t.units, slices.Repeat([]int{from.sample}, n)...)
			} else {
				t.units, from.units = append(t.units, from.units[:n]...), from.units[n:]
			}
		}
		uses := int(g.point[w.uses])
		hands = slices.AppendSeq(hands, slices.Chunk(t.units[:t.lane.size*uses], uses))
	}
	if w.apart != nil {
		separate(hands, w.apart)
	}
}

// onlyDistinct returns the column of a bundle that asks only that all its devices
// differ in an attribute of which none has two values, and nil for any other. Any n
// instances of it that together take no value more than n times can be made valid
// by separate, so they need not be told apart.
func (g *program) onlyDistinct(p *part) *column {
	if p.tied || len(p.rules) != 1 || !p.rules[0].distinct {
		return nil
	}
	c := &g.columns[p.rules[0].attribute]
	if slices.ContainsFunc(p.requests, func(options []*ask) bool { return len(options) > 1 }) ||
		slices.ContainsFunc(c.of, func(values []int32) bool { return len(values) > 1 }) {
		return nil
	}
	return c
}

// separate reorders each of some hands of n devices, so that no two devices at one
// index have the same value. No value may be there more than n times. The devices
// are the edges of a bipartite graph of hands and values, the indexes are colours,
// and this is the proof of Kőnig's theorem that n colours suffice.
func separate(hands [][]int, c *column) {
	const none = -1
	n := len(hands[0])
	holder := make([][]int, len(c.holders)) // by value and index, the hand
	for value := range holder {
		holder[value] = slices.Repeat([]int{none}, n)
	}
	for h, hand := range hands {
		for i, d := range hand {
			// Index i is free in this hand. Free it at the value too, by exchanging it
			// along a path with one that is. The path cannot come back to this hand.
			at := holder[c.of[d][0]]
			for other := slices.Index(at, none); other != i; {
				at[i], at[other] = at[other], at[i]
				moved := at[other]
				if moved == none {
					break
				}
				hands[moved][i], hands[moved][other] = hands[moved][other], hands[moved][i]
				at = holder[c.of[hands[moved][i]][0]]
			}
			holder[c.of[d][0]][i] = h
		}
	}
}
