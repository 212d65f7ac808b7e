package room

import (
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/mapkey"
	"github.com/muster/muster/internal/problem"
	"github.com/muster/muster/internal/solve"
)

// deviceSteps is about what it takes to ask the devices of a node one question
// with some of its pods gone.
const deviceSteps = 4000

// A deviceCheck asks the allocator what one node holds with some of its pods gone.
type deviceCheck struct {
	group  *group
	whatIf *whatIf
	// emptied, if not nil, is the devices with every possible victim gone. It knows which
	// claims could be met by devices that pods on other nodes hold.
	emptied *problem.Devices

	// Covers go by the stocks alone, until a node turns out to need the allocator.
	asked    map[ledger.Slot]bool
	lessons  int
	allAsked bool
}

// mostLessons is the number of drafts that may fail on their devices before all nodes are asked about.
const mostLessons = 6

// isAsked reports whether the covers of a node ask the allocator.
func (c *deviceCheck) isAsked(slot ledger.Slot) bool {
	return c.group.Devices != nil && (c.allAsked || c.asked[slot])
}

func (c *deviceCheck) askAll() { c.allAsked = true }

// askAbout makes the covers of some nodes ask the allocator, and reports whether any did not.
func (c *deviceCheck) askAbout(slots []ledger.Slot) (learnt bool) {
	for _, slot := range slots {
		if c.group.Devices != nil && !c.isAsked(slot) {
			c.asked[slot], learnt = true, true
		}
	}
	if learnt {
		c.lessons++
		c.allAsked = c.lessons == mostLessons
	}
	return learnt
}

func newDeviceCheck(g *group, w *whatIf, policy Policy, terms *Terms) *deviceCheck {
	c := &deviceCheck{group: g, whatIf: w, asked: map[ledger.Slot]bool{}, allAsked: len(g.stocks.All) == 0}
	if g.Devices == nil || g.Devices.NodeLocal() || len(terms.Ceilings) == 0 {
		return c
	}
	fork := w.base.Fork()
	for r := range ledger.Read(w.base).Pods() {
		if policy.Rank(r.Pod) <= terms.MaxRank && !g.Needs(r.Pod) && g.Evictions().HasDevices(r.Pod) {
			if !w.meter.Tick(2 * releaseSteps) {
				break
			}
			fork.Release(r.Pod.Namespace, r.Pod.Name)
		}
	}
	w.on(fork, w.engine.OpenUnordered, func(search *solve.Search) { c.emptied = search.Devices })
	return c
}

// fit reports whether the devices of n might hold a pattern once the occupants with the
// chosen indexes are gone. Claims that other nodes can affect are taken to fit, and so is
// whatever the budget leaves in doubt.
func (c *deviceCheck) fit(n *node, pattern []int, gone func(int) bool) bool {
	claiming := false
	for shape, pods := range pattern {
		claiming = claiming || pods > 0 && c.group.Shapes[shape].Claiming()
	}
	if !claiming {
		return true
	}
	key := mapkey.Append(nil, pattern...)
	var going []*Unit
	for i := range n.occupants {
		if o := &n.occupants[i]; o.hasDevices && gone(i) {
			key, going = mapkey.Append(key, i), append(going, o.Unit)
		}
	}
	fits, known := n.devicesFit[string(key)]
	if !known {
		if n.devicesFit == nil {
			n.devicesFit = map[string]bool{}
		}
		fits = c.ask(n.slot, pattern, going)
		n.devicesFit[string(key)] = fits
	}
	return fits
}

func (c *deviceCheck) ask(slot ledger.Slot, pattern []int, going []*Unit) bool {
	holds := func(devices *problem.Devices) bool {
		if c.emptied != nil {
			devices.AdoptTies(c.emptied)
		}
		return devices.HoldsLocally(slot, pattern) || !devices.Sure()
	}
	if len(going) == 0 {
		return holds(c.group.Devices)
	}
	w := c.whatIf
	if w.stopped() {
		return true
	}
	fork, name := w.base.Fork(), c.group.Table.Name(slot)
	for _, u := range going {
		for _, pod := range u.Pods {
			if pod.Node == name {
				fork.Release(pod.Namespace, pod.Name)
			}
		}
	}
	w.meter.Spend(deviceSteps + releaseSteps*len(going))
	fits := true // unless the allocator gets to say
	w.on(fork, w.engine.OpenUnordered, func(search *solve.Search) { fits = holds(search.Devices) })
	return fits
}
