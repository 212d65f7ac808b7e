package page

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/snapshot"
)

// maxAmount is where sums of requests stop, so that they do not wrap.
const maxAmount = math.MaxInt64

// A use is how much of one resource the pods of a node request. It is zero for a node that offers none.
type use struct {
	resource           string
	requested, offered int64
}

func (u use) share() float64 { return float64(u.requested) / float64(max(u.offered, 1)) }

// Eighths returns the share in eighths. It is 0 only if nothing is requested, and 8 only if nothing is free.
func (u use) Eighths() int {
	switch {
	case u.requested == 0:
		return 0
	case u.requested >= u.offered:
		return 8
	}
	return min(max(int(math.Round(8*u.share())), 1), 7)
}

func (u use) String() string {
	name, unit := u.resource[strings.LastIndexByte(u.resource, '/')+1:], 1.0
	switch u.resource {
	case "":
		return ""
	case snapshot.CPU:
		unit = 1000
	case snapshot.Memory:
		name, unit = "GiB", 1<<30
	}
	format := func(amount int64) string {
		return strconv.FormatFloat(math.Round(10*float64(amount)/unit)/10, 'f', -1, 64)
	}
	return fmt.Sprintf("%s/%s %s", format(u.requested), format(u.offered), name)
}

// measureUse shows each node by one resource, on both sides: the fullest of its extended
// resources that any pod requests, such as GPUs, or else the fuller of CPU and memory.
func measureUse(nodes []*node) {
	extended := map[string]bool{}
	for _, n := range nodes {
		for _, s := range []*side{&n.Before, &n.After} {
			for name, amount := range s.requested {
				if amount > 0 && strings.Contains(name, "/") {
					extended[name] = true
				}
			}
		}
	}
	preferred := slices.Sorted(maps.Keys(extended))
	for _, n := range nodes {
		name := cmp.Or(n.fullest(preferred...), n.fullest(snapshot.CPU, snapshot.Memory))
		n.Before.Use, n.After.Use = n.Before.useOf(name), n.After.useOf(name)
	}
}

// fullest returns "" if n offers none of the resources.
func (n *node) fullest(resources ...string) (name string) {
	most := -1.0
	for _, r := range resources {
		if share := max(n.Before.useOf(r).share(), n.After.useOf(r).share()); n.Allocatable[r] > 0 && share > most {
			name, most = r, share
		}
	}
	return name
}

func (s *side) useOf(resource string) use {
	return use{resource, s.requested[resource], s.Node.Allocatable[resource]}
}
