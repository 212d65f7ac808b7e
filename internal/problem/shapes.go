package problem

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/muster/muster/snapshot"
)

// A prototype stands for the pods of one shape: those that no rule can tell
// apart.
type prototype struct {
	// Pod is the first of them by name.
	Pod *snapshot.Pod
	// Requests is by the Problem's resources, and includes the pod's own slot.
	Requests []int64
	// Count is the number of pods that could be placed.
	Count int
	// volumes are the exclusive volumes that some other pod uses too.
	volumes []string
	claims  []claim
}

// gated is the shape of a pod that may not be placed.
const gated = -1

// findShapes sets the shapes of g and returns that of each pending pod. Shapes
// are numbered by their first pod's name, so the order of the input is lost.
func (g *Group) findShapes(pending []member, in setting) []int {
	specs, specOf := distinctSpecs(pending)
	selectors := distinctSelectors(specs, in.selectors)
	users := map[string]int{}
	for _, m := range pending {
		for _, claim := range m.pod.Constraints.ExclusiveVolumes {
			users[claim]++
		}
	}

	g.varying = map[string]bool{}
	shapeOf, known := make([]int, len(pending)), map[string]int{}
	var key []byte
	var numbers specNumbers
	for i, m := range pending {
		if len(m.pod.Constraints.Gates) > 0 {
			shapeOf[i] = gated
			continue
		}
		var volumes []string
		for _, claim := range m.pod.Constraints.ExclusiveVolumes {
			if users[claim] > 1 || in.contested[claim] {
				volumes = append(volumes, claim)
			} else {
				g.private = append(g.private, claim)
			}
		}
		key = appendShapeKey(strconv.AppendInt(key[:0], int64(specOf[i]), 10), m.pod, selectors, in.labels, volumes)
		key = numbers.appendClaims(key, m.claims)
		shape, ok := known[string(key)]
		if !ok {
			shape = len(g.shapes)
			known[string(key)] = shape
			g.shapes = append(g.shapes, prototype{Pod: m.pod, volumes: volumes, claims: m.claims})
		}
		shapeOf[i] = shape
		g.noteVarying(g.shapes[shape].Pod.Labels, m.pod.Labels)
	}
	g.findResources()
	return shapeOf
}

// appendShapeKey appends what selectors can see of a pod, which is whether they
// match. An index label that they do not test splits no shape.
func appendShapeKey(key []byte, pod *snapshot.Pod, selectors []snapshot.Selector, labels, volumes []string) []byte {
	for _, s := range selectors {
		key = strconv.AppendBool(key, s.Matches(pod.Labels))
	}
	for _, label := range labels {
		value, ok := pod.Labels[label]
		key = strconv.AppendQuote(strconv.AppendBool(key, ok), value)
	}
	for _, claim := range volumes {
		key = strconv.AppendQuote(key, claim)
	}
	return key
}

func (g *Group) noteVarying(a, b map[string]string) {
	for _, pair := range [...][2]map[string]string{{a, b}, {b, a}} {
		for key, value := range pair[0] {
			if other, ok := pair[1][key]; !ok || other != value {
				g.varying[key] = true
			}
		}
	}
}

// distinctSpecs returns one pod for each combination of requests and
// constraints, and the index of each pod's.
func distinctSpecs(pending []member) (specs []*snapshot.Pod, specOf []int) {
	specOf = make([]int, len(pending))
	known := map[string]int{}
	for i, m := range pending {
		// Neighbours by name are mostly alike, and comparing beats formatting.
		if i > 0 && sameSpec(m.pod, pending[i-1].pod) {
			specOf[i] = specOf[i-1]
			continue
		}
		key := fmt.Sprintf("%#v%#v%#v%#v", m.pod.Requests, m.pod.Portions, m.pod.Draws, shared(m.pod.Constraints))
		spec, ok := known[key]
		if !ok {
			spec = len(specs)
			known[key], specs = spec, append(specs, m.pod)
		}
		specOf[i] = spec
	}
	return specs, specOf
}

func sameSpec(a, b *snapshot.Pod) bool {
	return maps.Equal(a.Requests, b.Requests) && maps.EqualFunc(a.Portions, b.Portions, slices.Equal) && maps.Equal(a.Draws, b.Draws) &&
		(a.Constraints == b.Constraints || reflect.DeepEqual(shared(a.Constraints), shared(b.Constraints)))
}

// shared returns the constraints that the pods of a shape have in common.
func shared(c *snapshot.Constraints) snapshot.Constraints {
	common := *c
	common.ExclusiveVolumes, common.Gates, common.Unsupported = nil, nil, nil
	return common
}

func distinctSelectors(specs []*snapshot.Pod, foreign []snapshot.Selector) []snapshot.Selector {
	var selectors []snapshot.Selector
	seen := map[string]bool{}
	add := func(s snapshot.Selector) {
		if key := fmt.Sprintf("%q", s); !seen[key] {
			seen[key], selectors = true, append(selectors, s)
		}
	}
	for _, pod := range specs {
		c := pod.Constraints
		for _, term := range slices.Concat(c.Affinity, c.AntiAffinity) {
			add(term.Selector)
		}
		for _, spread := range c.Spread {
			add(spread.Selector)
		}
		for _, preference := range c.PreferredPods {
			add(preference.Term.Selector)
		}
	}
	for _, s := range foreign {
		add(s)
	}
	return selectors
}

func (g *Group) findResources() {
	names := map[string]bool{}
	for _, shape := range g.shapes {
		for name, amount := range shape.Pod.Requests {
			if amount > 0 {
				names[name] = true
			}
		}
	}
	g.resources = append(slices.Sorted(maps.Keys(names)), snapshot.Pods)
	for i := range g.shapes {
		requests := make([]int64, len(g.resources))
		for r, name := range g.resources {
			requests[r] = g.shapes[i].Pod.Requests[name]
		}
		requests[len(requests)-1] = 1
		g.shapes[i].Requests = requests
	}
}
