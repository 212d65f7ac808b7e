package problem

import (
	"encoding/binary"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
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
	mounts  *mounts // nil if it has none
	// setRule is that of the exclusive sets which they are in, or zero.
	setRule int
}

// gated is the shape of a pod that may not be placed.
const gated = -1

// findShapes sets the shapes of g and returns that of each pending pod. Shapes
// are numbered by their first pod's name, so the order of the input is lost.
func (g *Group) findShapes(pending []member, in setting) []int {
	specs, specOf := distinctSpecs(pending)
	var selectors []podTest
	if len(pending) > 1 {
		selectors = append(ownSelectors(specs), in.selectors...)
	}
	users := map[string]int{}
	for _, m := range pending {
		for _, claim := range m.pod.Constraints.ExclusiveVolumes {
			users[claim]++
		}
	}

	shapeOf, known := make([]int, len(pending)), map[string]int{}
	var key []byte
	var numbers specNumbers
	for i, m := range pending {
		if len(m.pod.Constraints.Gates) > 0 {
			shapeOf[i] = gated
			continue
		}
		if i > 0 && shapeOf[i-1] != gated && specOf[i] == specOf[i-1] && m.replicates(pending[i-1]) {
			shapeOf[i] = shapeOf[i-1]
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
		key = appendShapeKey(binary.AppendUvarint(key[:0], uint64(specOf[i])), m.pod, selectors, in.labels, volumes)
		key = m.mounts.appendKey(numbers.appendClaims(binary.AppendUvarint(key, uint64(ruleOf(m.set))), m.claims))
		shape, ok := known[string(key)]
		if !ok {
			shape = len(g.prototypes)
			known[string(key)] = shape
			g.prototypes = append(g.prototypes, prototype{Pod: m.pod, volumes: volumes, claims: m.claims, mounts: m.mounts, setRule: ruleOf(m.set)})
		}
		shapeOf[i] = shape
		g.noteVarying(g.prototypes[shape].Pod.Labels, m.pod.Labels)
	}
	g.findResources()
	return shapeOf
}

// replicates reports whether a pod with the spec of another is known, unread, to have its shape.
func (m member) replicates(other member) bool {
	return fingerprint.SameMap(m.pod.Labels, other.pod.Labels) && m.set == other.set && len(m.claims)+len(other.claims) == 0 &&
		m.mounts == nil && other.mounts == nil && len(m.pod.Constraints.ExclusiveVolumes)+len(other.pod.Constraints.ExclusiveVolumes) == 0
}

// appendShapeKey appends what selectors can see of a pod, which is whether they
// match. An index label that they do not test splits no shape.
func appendShapeKey(key []byte, pod *snapshot.Pod, selectors []podTest, labels, volumes []string) []byte {
	for _, selects := range selectors {
		key = fingerprint.AppendBool(key, selects(pod))
	}
	for _, label := range labels {
		value, ok := pod.Labels[label]
		key = fingerprint.AppendString(fingerprint.AppendBool(key, ok), value)
	}
	key = binary.AppendUvarint(key, uint64(len(volumes)))
	for _, claim := range volumes {
		key = fingerprint.AppendString(key, claim)
	}
	return key
}

func (g *Group) noteVarying(a, b map[string]string) {
	if fingerprint.SameMap(a, b) {
		return
	}
	for _, pair := range [...][2]map[string]string{{a, b}, {b, a}} {
		for key, value := range pair[0] {
			if other, ok := pair[1][key]; ok && other == value {
				continue
			}
			if g.varying == nil {
				g.varying = map[string]bool{}
			}
			g.varying[key] = true
		}
	}
}

// A spec is what the pods of a shape have in common, beside their labels, claims and mounts.
type spec struct {
	requests, draws snapshot.Resources
	portions        map[string][]int64
	constraints     snapshot.Constraints
	caps            []string
}

func newSpec(pod *snapshot.Pod) *spec {
	s := &spec{pod.Requests, pod.Draws, pod.Portions, *pod.Constraints, nil}
	if pod.Charge != nil {
		s.caps = pod.Charge.Caps
	}
	s.constraints.ExclusiveVolumes, s.constraints.Gates, s.constraints.Unsupported = nil, nil, nil
	s.constraints.Mounts, s.constraints.NominatedVolumes = nil, nil
	return s
}

// distinctSpecs returns one pod for each spec, and the index of each pod's.
func distinctSpecs(pending []member) (specs []*snapshot.Pod, indexes []int) {
	indexes = make([]int, len(pending))
	if len(pending) == 1 {
		return []*snapshot.Pod{pending[0].pod}, indexes
	}
	var numbers fingerprint.Numbering[spec]
	for i, m := range pending {
		if i > 0 && sameSpec(m.pod, pending[i-1].pod) {
			indexes[i] = indexes[i-1]
			continue
		}
		indexes[i] = numbers.Of(newSpec(m.pod))
		if indexes[i] == len(specs) {
			specs = append(specs, m.pod)
		}
	}
	return specs, indexes
}

// sameSpec is a quick test for neighbours by name, which mostly come from one template.
func sameSpec(a, b *snapshot.Pod) bool {
	return a.Constraints == b.Constraints && a.Charge == b.Charge && fingerprint.EqualMaps(a.Requests, b.Requests) &&
		fingerprint.EqualMaps(a.Draws, b.Draws) && fingerprint.SameMap(a.Portions, b.Portions)
}

// ownSelectors returns the distinct pod selectors of some pods' rules.
func ownSelectors(pods []*snapshot.Pod) (selectors []podTest) {
	var numbers fingerprint.Numbering[snapshot.Selector]
	for _, pod := range pods {
		all := Selectors(pod.Constraints)
		for i := range all {
			number := numbers.Of(&all[i])
			if number == len(selectors) {
				selectors = append(selectors, matching(all[i]))
			}
		}
	}
	return selectors
}

func matching(s snapshot.Selector) podTest {
	return func(pod *snapshot.Pod) bool { return s.Matches(pod.Labels) }
}

func (g *Group) findResources() {
	names := make([]string, 0, 4)
	for _, shape := range g.prototypes {
		for name, amount := range shape.Pod.Requests {
			if i, known := slices.BinarySearch(names, name); amount > 0 && !known {
				names = slices.Insert(names, i, name)
			}
		}
	}
	names = append(names, snapshot.Pods)
	g.resourceNames = names
	for i := range g.prototypes {
		requests := make([]int64, len(g.resourceNames))
		for r, name := range g.resourceNames {
			requests[r] = g.prototypes[i].Pod.Requests[name]
		}
		requests[len(requests)-1] = 1
		g.prototypes[i].Requests = requests
	}
}
