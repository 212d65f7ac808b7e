package capacity

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/decimal"
	"github.com/muster/muster/snapshot"
)

// An offer is an Offer in a catalogue.
type offer struct {
	*Offer
	id    int
	price int64 // in the catalogue's unit
	max   int
}

// A catalogue is valid offers in order of name, with their prices in whole numbers.
type catalogue struct {
	offers []*offer
	named  map[string]*offer
	scale  decimal.Scale
}

func newCatalogue(offers []Offer) (*catalogue, error) {
	c := &catalogue{named: make(map[string]*offer, len(offers))}
	sorted := slices.SortedStableFunc(slices.Values(offers), func(a, b Offer) int { return strings.Compare(a.Name, b.Name) })
	var highest float64
	for i := range sorted {
		o := &offer{Offer: &sorted[i], id: i, max: cmp.Or(sorted[i].Max, math.MaxInt32)}
		if err := o.validate(); err != nil {
			return nil, err
		}
		if c.named[o.Name] != nil {
			return nil, o.invalid("Name", "is used twice")
		}
		c.offers, c.named[o.Name], highest = append(c.offers, o), o, max(highest, o.Price)
	}
	c.scale = decimal.For(highest)
	for _, o := range c.offers {
		o.price = c.scale.Whole(o.Price)
	}
	return c, nil
}

// amount returns a price in the caller's terms.
func (c *catalogue) amount(price int64) float64 { return c.scale.Price(price) }

// priceOf returns that of some units of each offer.
func (c *catalogue) priceOf(units []int) (price int64) {
	for id, n := range units {
		price += int64(n) * c.offers[id].price
	}
	return price
}

// cutNumber takes "-<number>" off the end of a name.
func cutNumber(name string) (stem string, number int, ok bool) {
	i := strings.LastIndexByte(name, '-')
	number, err := strconv.Atoi(name[i+1:])
	return name[:max(i, 0)], number, i > 0 && err == nil && strconv.Itoa(number) == name[i+1:]
}

// findUnit returns the unit that has a name, or a nil offer.
func (c *catalogue) findUnit(name string) (o *offer, unit int) {
	stem, unit, ok := cutNumber(name)
	if o = c.named[stem]; !ok || o == nil || unit >= o.max {
		return nil, 0
	}
	return o, unit
}

// findNode returns the new node that has a name, or a nil offer.
func (c *catalogue) findNode(name string) (o *offer, unit, index int) {
	stem, index, ok := cutNumber(name)
	if o, unit = c.findUnit(stem); !ok || o == nil || index >= o.nodes() {
		return nil, 0, 0
	}
	return o, unit, index
}

// checkNames makes sure that no new node or domain would have the name of another.
func (c *catalogue) checkNames(snap *snapshot.Snapshot) error {
	owned := map[string]bool{}
	for _, o := range c.offers {
		for _, key := range o.OwnDomains {
			owned[key] = true
		}
	}
	keys := slices.Sorted(maps.Keys(owned))
	checkDomains := func(labels map[string]string) error {
		for _, key := range keys {
			if o, _ := c.findUnit(labels[key]); o != nil && o.owns([]string{key}) {
				return o.invalid("Name", "would give a new domain the label %s=%s, which is in use: rename the offer", key, labels[key])
			}
		}
		return nil
	}
	for node := range snap.Nodes() {
		if o, _, _ := c.findNode(node.Name); o != nil {
			return o.invalid("Name", "would give a new node the name %q, which is in use: rename the offer", node.Name)
		}
		if err := checkDomains(node.Labels); err != nil {
			return err
		}
	}
	for _, o := range c.offers {
		if err := checkDomains(o.Template.Labels); err != nil {
			return err
		}
	}
	return nil
}

// isNamedBy reports whether a pod chooses nodes by a name that only one new unit would have.
func (c *catalogue) isNamedBy(rules *snapshot.Constraints) bool {
	isNew := func(name string) bool {
		ofNode, _, _ := c.findNode(name)
		ofUnit, _ := c.findUnit(name)
		return ofNode != nil || ofUnit != nil && len(ofUnit.OwnDomains) > 0
	}
	names := slices.Collect(maps.Values(rules.NodeSelector))
	for _, term := range rules.NodeAffinity {
		for _, r := range slices.Concat(term.Labels, term.Name) {
			names = append(names, r.Values...)
		}
	}
	return slices.ContainsFunc(names, isNew)
}
