package allocate

import "slices"

// read picks the devices of the next instance of a part, as the point has them.
func (g *program) read(p *part, all variants, position int) {
	w := all[slices.IndexFunc(all, func(w *variant) bool { return w.served < g.point[w.uses] })]
	for i, inner := range p.inner {
		for range inner.times {
			g.read(inner.part, w.inner[i], position)
			position += len(inner.requests)
		}
	}
	if w.served == 0 {
		g.distribute(w)
	}
	for i, options := range w.options {
		t := options[0]
		for k := range int64(t.request.size) {
			g.take(pick{request: t.request, device: t.units[w.served+k*g.point[w.uses]], position: uint8(position + i), option: uint8(t.option)})
		}
	}
	w.served++
}

// distribute leaves each request of a variant with the option that it uses, and gives that its
// units. Use i of n has units i, n+i and so on. A device that is there more than
// once is in one run, no longer than n, so no use has it twice.
func (g *program) distribute(w *variant) {
	var groups [][]int
	for i, options := range w.options {
		t := options[slices.IndexFunc(options, func(t *optionVars) bool { return g.point[t.uses] > 0 })]
		w.options[i] = []*optionVars{t}
		for j, from := range t.classes {
			n := int(g.point[t.amounts[j]])
			if t.request.admin {
				t.units = append(t.units, slices.Repeat([]int{from.sample}, n)...)
			} else {
				t.units, from.units = append(t.units, from.units[:n]...), from.units[n:]
			}
		}
		uses := int(g.point[w.uses])
		groups = slices.AppendSeq(groups, slices.Chunk(t.units[:t.request.size*uses], uses))
	}
	if w.apart != nil {
		separate(groups, w.apart)
	}
}

// onlyDistinct returns the column of a bundle that asks only that all its devices
// differ in an attribute of which none has two values, and nil for any other. Any n
// instances of it that together take no value more than n times can be made valid
// by separate, so they need not be told apart.
func (g *program) onlyDistinct(p *part) *column {
	if p.tied || len(p.constraints) != 1 || !p.constraints[0].distinct {
		return nil
	}
	c := &g.columns[p.constraints[0].attribute]
	if slices.ContainsFunc(p.requests, func(options []*deviceRequest) bool { return len(options) > 1 }) ||
		slices.ContainsFunc(c.of, func(values []int32) bool { return len(values) > 1 }) {
		return nil
	}
	return c
}

// separate reorders each of some groups of n devices, so that no two devices at one
// index have the same value. No value may be there more than n times. The devices
// are the edges of a bipartite graph of groups and values, the indexes are colours,
// and this is the solution of Kőnig's theorem that n colours suffice.
func separate(groups [][]int, c *column) {
	const none = -1
	n := len(groups[0])
	holder := make([][]int, len(c.holders)) // by value and index, the group
	for value := range holder {
		holder[value] = slices.Repeat([]int{none}, n)
	}
	for h, group := range groups {
		for i, d := range group {
			// Index i is free in this group. Free it at the value too, by exchanging it
			// along a path with one that is. The path cannot come back to this group.
			at := holder[c.of[d][0]]
			for other := slices.Index(at, none); other != i; {
				at[i], at[other] = at[other], at[i]
				moved := at[other]
				if moved == none {
					break
				}
				groups[moved][i], groups[moved][other] = groups[moved][other], groups[moved][i]
				at = holder[c.of[groups[moved][i]][0]]
			}
			holder[c.of[d][0]][i] = h
		}
	}
}
