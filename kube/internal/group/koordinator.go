package group

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/kube/internal/object"
)

// The annotations with which pods declare a gang to Koordinator.
const (
	koordinatorName    = "gang.scheduling.koordinator.sh/name"
	koordinatorMinimum = "gang.scheduling.koordinator.sh/min-available"
	koordinatorGroups  = "gang.scheduling.koordinator.sh/groups"
)

// gangGroups is the unsupported constraint of gangs that must start together and cannot be
// one group: they are in several namespaces, or have objects of their own.
const gangGroups = "gangGroups"

// koordinatorGroup makes one group, named "a+b", of the gangs that start together.
func koordinatorGroup(meta *metav1.ObjectMeta, _ *corev1.PodSpec) string {
	own := meta.Annotations[koordinatorName]
	if own == "" {
		return ""
	}
	gangs, _, _ := jointGangs(meta.Namespace, own, meta.Annotations) // a fault is reported with the group
	return strings.Join(gangs, "+")
}

// jointGangs returns, in order, a gang and those of its namespace that start with it. It also
// reports whether any of another namespace does.
func jointGangs(namespace, own string, annotations map[string]string) (gangs []string, foreign bool, err error) {
	var listed []string
	if text := annotations[koordinatorGroups]; text != "" && json.Unmarshal([]byte(text), &listed) != nil {
		return []string{own}, false, fmt.Errorf(`%s is not a JSON list of "<namespace>/<gang>"`, koordinatorGroups)
	}
	for _, id := range listed {
		if name, local := strings.CutPrefix(id, namespace+"/"); local {
			gangs = append(gangs, name)
		} else {
			foreign = true
		}
	}
	return object.Union(gangs, []string{own}), foreign, nil
}

// RefuseJointGangs fails a group whose object asks Koordinator to start it with others.
func (d *Declaration) RefuseJointGangs() {
	gangs, foreign, err := jointGangs(d.Key.Namespace, d.Key.Name, d.source.Value.GetAnnotations())
	if len(gangs) > 1 || foreign || err != nil {
		d.Unsupported = append(d.Unsupported, gangGroups)
	}
}

func inferKoordinatorGangs(_ *Assembler, d *Declaration) error {
	first := d.members[0]
	gangs, foreign, err := jointGangs(first.Namespace, first.Annotations[koordinatorName], first.Annotations)
	if err != nil {
		return fmt.Errorf("pod %q: %w", first.Name, err)
	}
	if foreign {
		d.Unsupported = append(d.Unsupported, gangGroups)
	}
	minimums := map[string]int{}
	for _, m := range d.members {
		gang, text := m.Annotations[koordinatorName], m.Annotations[koordinatorMinimum]
		minimum, err := strconv.ParseInt(text, 10, 32)
		switch {
		case err != nil || minimum < 0:
			return fmt.Errorf("pod %q: %s must be a whole number, not %q", m.Name, koordinatorMinimum, text)
		case !slices.Contains(gangs, gang):
			return fmt.Errorf("pods %q and %q differ in %s", first.Name, m.Name, koordinatorGroups)
		}
		minimums[gang] = max(minimums[gang], int(minimum))
	}
	for _, minimum := range minimums {
		d.MinCount += minimum
	}
	if len(gangs) > 1 {
		for _, gang := range gangs {
			minimums[gang] = max(minimums[gang], 1) // one whose pods are yet to come holds the others back
		}
		d.Divide = func(whole *Part) {
			whole.DivideBy(func(m *Member) string { return m.Annotations[koordinatorName] }, minimums)
		}
	}
	return nil
}
