package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/snapshot"
)

// KAI lets pods share the cards that a node counts as whole GPUs. Shares do not pool across
// cards, and a card with any is lost to whole requests. That is how shareable devices behave, so
// where shares occur a node's count becomes devices, and a class of them serves whole requests.
const (
	cardDriver   = convert.CardDriver
	cardMemory   = cardDriver + "/memoryMiB"
	cardCapacity = "millionths"
	wholeCard    = 1_000_000 * snapshot.Unit
	// cardGroup is the label that pods on one card have in common. One that has several cards
	// has a label for each below it.
	cardGroup = "runai-gpu-group"
	// maxCards keeps a mistaken count from filling the memory with devices.
	maxCards = 256
	// maxCardSizes is the most alternatives that a request may have.
	maxCardSizes = 8
)

// A cardNode is a node whose GPUs have become devices.
type cardNode struct {
	name  string
	mib   int                 // of each card, or zero if that is not known
	used  []snapshot.Quantity // by card, of those that have been given out
	group map[string]int      // the card of each value of cardGroup
}

// shareGPUs turns GPUs into devices on the nodes that need it, and gives the members their claims.
func (l *Loader) shareGPUs() {
	var pending []*group.Member
	bound := map[string][]*group.Member{} // those that have GPUs, by node
	anyShare := false
	for m := range l.Groups.Members() {
		switch {
		case m.IsPending() && hasShare(m):
			pending, anyShare = append(pending, m), true
		case !m.IsPending() && (hasShare(m) || m.Requests[convert.GPU] > 0):
			bound[m.Node], anyShare = append(bound[m.Node], m), anyShare || hasShare(m)
		}
	}
	if !anyShare {
		return
	}
	if class := l.Catalog.Inventory.Serving[convert.GPU]; class != nil {
		l.Warn(fmt.Errorf("shares of a GPU are not counted, since the DeviceClass %q serves %s", class.Name, convert.GPU))
		return
	}
	sizes := map[int]bool{}
	for i := range l.nodes {
		node := &l.nodes[i]
		if count := node.Allocatable[convert.GPU]; count > 0 && count <= maxCards && (len(pending) > 0 || slices.ContainsFunc(bound[node.Name], hasShare)) {
			cards := l.addCards(node)
			l.allocateRunning(cards, bound[node.Name])
			sizes[cards.mib] = true
		}
	}
	for i := range l.Offers {
		offer := &l.Offers[i]
		if count := offer.Template.Allocatable[convert.GPU]; count > 0 && count <= maxCards && len(pending) > 0 {
			slice, mib := takeCards(&offer.Template)
			offer.Slices, sizes[mib] = append(offer.Slices, slice), true
		}
	}
	delete(sizes, 0)
	l.addEntry(nil, snapshot.DeviceClass{Name: cardDriver, Resource: convert.GPU, Selectors: []snapshot.DeviceSelector{dra.Driver(cardDriver)}})
	claimShares(pending, slices.Sorted(maps.Keys(sizes)))
}

func hasShare(m *group.Member) bool { return m.Share.Cards > 0 }

// cardGroupsOf returns the values of cardGroup that a pod has, in order.
func cardGroupsOf(m *group.Member) (groups []string) {
	for key, value := range m.Labels {
		if key == cardGroup || strings.HasPrefix(key, cardGroup+"/") {
			groups = append(groups, value)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

func cardName(index int) string { return "gpu-" + strconv.Itoa(index) }

func (l *Loader) addCards(node *snapshot.Node) *cardNode {
	slice, mib := takeCards(node)
	l.addEntry(nil, slice)
	l.sharedNodes[node.Name] = true
	return &cardNode{name: node.Name, mib: mib, group: map[string]int{}}
}

// takeCards takes the GPUs out of a node's room, and returns them as devices with the memory of each.
func takeCards(node *snapshot.Node) (_ snapshot.Slice, mib int) {
	labelled, _ := strconv.ParseInt(node.Labels[convert.GPU+".memory"], 10, 32)
	mib = int(max(labelled, 0) / 100 * 100)
	like := snapshot.Device{
		Shareable:  true,
		Attributes: map[string]snapshot.Attribute{cardMemory: snapshot.IntAttribute(int64(mib))},
		Capacity:   map[string]snapshot.Capacity{cardCapacity: {Value: wholeCard}},
	}
	slice := snapshot.Slice{Name: cardDriver + "/" + node.Name, Driver: cardDriver, Pool: node.Name, Reach: snapshot.Reach{Node: node.Name}}
	for i := range int(node.Allocatable[convert.GPU]) {
		like.Name = cardName(i)
		slice.Devices = append(slice.Devices, like)
	}
	delete(node.Allocatable, convert.GPU)
	return slice, mib
}

// portionOf returns how much of a card of some size a share takes. Rounding down cannot let in
// shares that are one MiB too many. A card whose size is not known is taken whole.
func portionOf(share convert.GPUShare, mib int) snapshot.Quantity {
	switch {
	case share.Fraction > 0:
		return max(snapshot.Quantity(math.Round(share.Fraction*float64(wholeCard))), 1)
	case share.MiB > 0 && mib > 0:
		return wholeCard * snapshot.Quantity(share.MiB) / snapshot.Quantity(mib)
	}
	return wholeCard
}

// allocateRunning gives each running pod of a node a claim on its cards: first those whose labels
// name theirs, then the other shares.
func (l *Loader) allocateRunning(cards *cardNode, members []*group.Member) {
	order := func(m *group.Member) int { return min(m.Share.Cards, 1) * (1 + min(len(cardGroupsOf(m)), 1)) }
	slices.SortFunc(members, func(a, b *group.Member) int {
		return cmp.Or(order(b)-order(a), strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	for _, m := range members {
		count, portion := cmp.Or(m.Share.Cards, int(min(m.Requests[convert.GPU], maxCards))), portionOf(m.Share, cards.mib)
		if m.Labels[cardGroup] != "" && !hasShare(m) { // KAI's reservation, which lasts only as long as the card's shares
			count = 0
		}
		m.Requests, m.Portions, m.HasCards = maps.Clone(m.Requests), maps.Clone(m.Portions), true
		delete(m.Requests, convert.GPU)
		delete(m.Portions, convert.GPU)
		if count == 0 {
			continue
		}
		claim := snapshot.Claim{Namespace: m.Namespace, Name: m.Name + "/" + convert.GPUShareClaim, Pods: []string{m.Name}, Allocation: &snapshot.Allocation{}}
		for _, card := range cards.take(count, portion, cardGroupsOf(m)) {
			claim.Allocation.Devices = append(claim.Allocation.Devices, snapshot.AllocatedDevice{
				Request: "gpu", DeviceID: snapshot.DeviceID{Driver: cardDriver, Pool: cards.name, Device: cardName(card)},
				Shared: true, Consumed: snapshot.Quantities{cardCapacity: portion},
			})
		}
		m.Claims = append(slices.Clip(m.Claims), snapshot.ClaimRef{Name: convert.GPUShareClaim, Claim: claim.Name})
		l.addEntry(nil, claim)
	}
}

// take returns count cards for a running pod: those of its groups, and then the first that have
// room. On an overcommitted node some do not exist.
func (n *cardNode) take(count int, portion snapshot.Quantity, groups []string) (cards []int) {
	for _, name := range groups[:min(len(groups), count)] {
		if _, known := n.group[name]; !known {
			n.group[name], n.used = len(n.used), append(n.used, 0)
		}
		cards = append(cards, n.group[name])
	}
	for card := 0; len(cards) < count; card++ {
		if card == len(n.used) {
			n.used = append(n.used, 0)
		}
		if !slices.Contains(cards, card) && (n.used[card] == 0 || n.used[card]+portion <= wholeCard) {
			cards = append(cards, card)
		}
	}
	for _, card := range cards {
		n.used[card] += portion
	}
	return cards
}

// claimShares gives pending pods a claim for their share, in place of the unsupported constraint.
func claimShares(members []*group.Member, sizes []int) {
	specs, supported := map[convert.GPUShare]*snapshot.ClaimSpec{}, map[*snapshot.Constraints]*snapshot.Constraints{}
	for _, m := range members {
		if m.Share.MiB > 0 && len(sizes) > maxCardSizes {
			continue
		}
		if specs[m.Share] == nil {
			specs[m.Share] = &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{shareRequest(m.Share, sizes)}}
		}
		if supported[m.Constraints] == nil {
			c := *m.Constraints
			c.Unsupported = slices.DeleteFunc(slices.Clone(c.Unsupported), func(name string) bool { return name == convert.GPUShares })
			supported[m.Constraints] = &c
		}
		m.Constraints = supported[m.Constraints]
		m.Claims = append(slices.Clip(m.Claims), snapshot.ClaimRef{Name: convert.GPUShareClaim, Spec: specs[m.Share]})
	}
}

// shareRequest asks for a fraction of any card, or for memory with an alternative for each size of card.
func shareRequest(share convert.GPUShare, sizes []int) snapshot.DeviceRequest {
	of := func(name string, mib int, selectors ...snapshot.DeviceSelector) snapshot.DeviceRequest {
		return snapshot.DeviceRequest{
			Name: name, Class: cardDriver, Selectors: selectors, Count: share.Cards, Capacity: snapshot.Quantities{cardCapacity: portionOf(share, mib)},
		}
	}
	if share.MiB == 0 {
		return of("gpu", 0)
	}
	request := snapshot.DeviceRequest{Name: "gpu"}
	for _, mib := range sizes {
		if mib >= share.MiB {
			request.FirstAvailable = append(request.FirstAvailable, of(strconv.Itoa(mib)+"mib", mib, dra.AttributeIs(cardMemory, snapshot.IntAttribute(int64(mib)))))
		}
	}
	if len(request.FirstAvailable) == 0 {
		return of("gpu", 0, dra.AttributeAtLeast(cardMemory, int64(share.MiB)))
	}
	return request
}
