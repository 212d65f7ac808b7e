package ledger

import "github.com/muster/muster/internal/cow"

// Counts has a number of pods for each domain of one label key. The zero value has none.
type Counts struct {
	pods cow.Sparse[int32] // by Label
	// domains, by a number of pods from 1 on, is how many domains have that many.
	domains         cow.Sparse[int32]
	total, occupied int
}

// In returns the number of pods in a domain.
func (c *Counts) In(label Label) int { return int(c.pods.Get(int(label))) }

// Total returns the number of pods in all domains.
func (c *Counts) Total() int { return c.total }

// Occupied returns the number of domains that have pods.
func (c *Counts) Occupied() int { return c.occupied }

// With returns the number of domains that have a given, positive number of pods.
func (c *Counts) With(pods int) int { return int(c.domains.Get(pods)) }

// Range returns the least and the most pods of the domains that have any.
func (c *Counts) Range() (least, most int) {
	for pods := range c.domains.All() {
		if least == 0 {
			least = pods
		}
		most = pods
	}
	return least, most
}

// add counts n more pods in a domain. Those on a node that is in none are not counted.
func (c *Counts) add(o *cow.Owner, label Label, n int) {
	if label == NoLabel {
		return
	}
	from := c.In(label)
	c.pods.Set(o, int(label), int32(from+n))
	c.total += n
	c.addDomains(o, from, -1)
	c.addDomains(o, from+n, 1)
}

func (c *Counts) addDomains(o *cow.Owner, pods, n int) {
	if pods > 0 {
		c.domains.Set(o, pods, int32(c.With(pods)+n))
		c.occupied += n
	}
}
