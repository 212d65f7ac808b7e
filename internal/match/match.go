// Package match keeps a bipartite matching of claims to pools of like things, as claims come
// and the latest go. It is Kuhn's method of augmenting paths, and is exact: a claim is refused
// only if no matching has it beside those before.
package match

import "slices"

// A Pool is some things, any of which serves a claim as well as another.
type Pool interface {
	comparable
	Len() int
}

// A Matching gives each of its claims a thing of its own. The zero value has no claims.
type Matching[P Pool] struct {
	claims  []claim[P]
	holders map[P][]int // the claims that have a thing of each pool
	visited map[P]bool  // by the last call of Add
}

type claim[P Pool] struct {
	options []P
	pool    P
}

// Len returns the number of claims.
func (m *Matching[P]) Len() int { return len(m.claims) }

// PoolOf returns the pool that serves claim i, counting in the order of addition.
func (m *Matching[P]) PoolOf(i int) P { return m.claims[i].pool }

// Add adds a claim that any of some pools can serve, the earlier the better, and reports
// whether there is room for it. It may move other claims, and at worst reads all their options.
func (m *Matching[P]) Add(options []P) bool {
	if m.holders == nil {
		m.holders, m.visited = map[P][]int{}, map[P]bool{}
	}
	clear(m.visited)
	m.claims = append(m.claims, claim[P]{options: options})
	if m.serve(len(m.claims) - 1) {
		return true
	}
	m.claims = m.claims[:len(m.claims)-1]
	return false
}

// serve finds a claim a thing in a pool that has not been visited.
func (m *Matching[P]) serve(i int) bool {
	c := &m.claims[i]
	for _, pool := range c.options {
		if len(m.holders[pool]) < pool.Len() {
			c.pool, m.holders[pool] = pool, append(m.holders[pool], i)
			return true
		}
	}
	for _, pool := range c.options {
		if m.visited[pool] {
			continue
		}
		m.visited[pool] = true
		for k, holder := range m.holders[pool] {
			if m.serve(holder) {
				c.pool, m.holders[pool][k] = pool, i
				return true
			}
		}
	}
	return false
}

// Exhausted returns the pools that are to blame for the last Add, which must have failed. The
// claims that only they can serve, the refused one included, outnumber their things.
func (m *Matching[P]) Exhausted() map[P]bool { return m.visited }

// Truncate removes the claims after the first n.
func (m *Matching[P]) Truncate(n int) {
	for i := len(m.claims) - 1; i >= n; i-- {
		pool := m.claims[i].pool
		holders := m.holders[pool]
		last := len(holders) - 1
		if holders[last] != i {
			holders[slices.Index(holders, i)] = holders[last]
		}
		m.holders[pool] = holders[:last]
	}
	m.claims = m.claims[:n]
}
