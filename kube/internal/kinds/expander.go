package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/kube/internal/queues"
	"github.com/muster/muster/snapshot"
)

// An expander turns one workload, the source of its findings, into pods and groups.
type expander struct {
	*object.Findings
	loader *Loader
	// labels and annotations are the workload's own, or those of the Job that it makes.
	labels, annotations map[string]string
	// wrapper is the group of the AppWrapper that the workload is a component of, if any.
	wrapper *group.Declaration
	// knownIDs are those that pods of a live cluster show, by their parts joined with slashes.
	knownIDs map[string]string
}

func (l *Loader) newExpander(f *object.Findings) *expander {
	return &expander{Findings: f, loader: l, labels: f.Source.Value.GetLabels(), annotations: f.Source.Value.GetAnnotations()}
}

// awaitsPods reports whether the workload's pods are yet to be made. What has ended belongs to
// an earlier workload of its name, if this one is about to be applied.
func (x *expander) awaitsPods(k *Kind) bool {
	o, owners := x.Source, x.loader.owners
	if owners.hasEnded(o) {
		return false
	}
	children := owners.childrenOf(o)
	switch {
	case o.IsStored():
		return len(children) == 0 && !owners.isSuperseded(o)
	case k.editable:
		// A ReplicaSet that is given beside its Deployment makes the pods itself.
		return !slices.ContainsFunc(children, func(child *object.Object) bool { return child.GVK.Kind != "Pod" && !child.IsStored() })
	}
	i := slices.IndexFunc(children, func(child *object.Object) bool { return !owners.hasEnded(child) })
	// A new object that names its owner is meant as the expansion, and needs no warning.
	if i >= 0 && (children[i].IsStored() || len(children[i].Value.GetOwnerReferences()) == 0) {
		x.Warnf("metadata.name", "is in use: the %s %q has not ended, so no new pods are planned", children[i].GVK.Kind, children[i].Value.GetName())
	}
	return i < 0
}

// isUsable tries out a stored workload of a custom kind, and makes a warning of its fault. A
// server checks little of those, and one that is broken must not make the whole cluster unreadable.
func (x *expander) isUsable(k *Kind) bool {
	if !x.Source.IsStored() || !k.IsCustom() {
		return true
	}
	trial := x.loader.derive()
	trial.owners, trial.expansion = x.loader.owners, group.NewExpansion(func(object.Ref) bool { return false })
	err := trial.check(x.Source, func(f *object.Findings) { k.expand(trial.newExpander(f)) })
	if err == nil {
		err = trial.expansion.Expand(trial.Groups, trial.check)
	}
	if err != nil {
		x.Warnings = append(x.Warnings, NotPlanned(err))
	}
	return err == nil
}

// NotPlanned returns the warning for a stored workload that has a fault.
func NotPlanned(fault error) error { return fmt.Errorf("%w; its pods are not planned", fault) }

// A gangSpec is the pods of a workload that start together.
type gangSpec struct {
	name    string // by default that of the workload
	podSets []*group.Replicas
	// minCount, if not zero, is how many pods must fit, of any roles. Otherwise each pod set
	// needs all of its pods that are not optional.
	minCount int
	// declare, if not nil, adds what else the controller would say of the group.
	declare func(*group.Declaration)
}

// isAdmittedWhole reports whether Kueue lets the workload start only with all its pods.
func (x *expander) isAdmittedWhole() bool {
	return x.queue().System == queues.Kueue || x.wrapper != nil
}

// addGang adds pods and the group that they form. A template that names a group keeps it.
func (x *expander) addGang(g gangSpec) {
	var members []*group.Replicas
	for _, pods := range g.podSets {
		x.loader.expansion.Add(x.Findings, pods)
		switch key, named := x.namedGroup(pods); {
		case pods.Count <= 0:
		case named:
			x.nest(x.loader.Groups.Declaration(key))
		default:
			members = append(members, pods)
		}
	}
	if !slices.ContainsFunc(g.podSets, func(pods *group.Replicas) bool { return pods.Count > 0 }) && isCustom(x.Source.GVK.Group) && !x.Source.IsStored() {
		x.Warnf("spec", "asks for no pods")
	}
	if len(members) == 0 || x.Err != nil {
		return
	}
	d := x.loader.Groups.DeclareFor(x.groupKey(g.name), x.Source)
	d.NameQueue(x.queue())
	minimums, elastic := map[string]int{}, false
	for _, pods := range members {
		pods.Group, elastic = d.Key, elastic || pods.Optional > 0
		minimums[pods.Role] += pods.Count - pods.Optional
		d.MinCount += pods.Count - pods.Optional
	}
	switch {
	case g.minCount > 0 && len(members) == len(g.podSets):
		d.MinCount = g.minCount
	case g.minCount > 0:
		d.MinCount = min(d.MinCount, g.minCount)
	case elastic && len(minimums) > 1:
		d.Divide = func(whole *group.Part) { whole.DivideBy((*group.Member).Role, minimums) }
	}
	if g.declare != nil {
		g.declare(d)
	}
	x.applyKAITopology(d)
	x.nest(d)
}

// namedGroup returns the group that some pods have been given, or that their template names.
func (x *expander) namedGroup(pods *group.Replicas) (group.Key, bool) {
	meta := pods.Template.ObjectMeta
	meta.Namespace = x.Source.Value.GetNamespace()
	key, named := group.Named(&meta, &pods.Template.Spec)
	return cmp.Or(pods.Group, key), named || pods.Group != group.Key{}
}

// groupKey keeps apart the groups of two kinds that have one name, and of two wrappers' components.
func (x *expander) groupKey(name string) group.Key {
	api := group.ControllerAPI(x.Source.GVK.Kind)
	if _, volcano := x.Source.Value.(*volcanoJob); volcano {
		api = group.VolcanoJob
	}
	if x.wrapper != nil {
		api = group.API(x.wrapper.Key.ModelName()) + "/" + api
	}
	return group.Key{API: api, Namespace: x.Source.Value.GetNamespace(), Name: cmp.Or(name, x.Source.Value.GetName())}
}

// nest makes the wrapper, if there is one, need a group.
func (x *expander) nest(d *group.Declaration) {
	if x.wrapper != nil && !d.IsNested() {
		x.loader.Groups.Nest(d, x.wrapper.Key)
		x.wrapper.MinCount++
	}
}

// applyPriorityClass gives a group a class of its own, in place of the priority of its pods.
func (x *expander) applyPriorityClass(d *group.Declaration, class string) {
	if class != "" {
		x.loader.Groups.ApplyPriority(d, nil, class, "")
	}
}

// distinctID stands for a UID or a hash that a controller would put in a label.
func (x *expander) distinctID(parts ...string) string {
	if id := x.knownIDs[strings.Join(parts, "/")]; id != "" {
		return id
	}
	key := keyOf(x.Source)
	return uuid.NewSHA1(uuid.NameSpaceOID, []byte(strings.Join(append(parts, key.group, key.kind, key.namespace, key.name), "/"))).String()
}

// count returns the value of a field that may not be negative.
func (x *expander) count(field string, value *int32, absent int32) int {
	n := ptr.Deref(value, absent)
	x.Require(n >= 0, field, "is negative")
	return int(max(n, 0))
}

// failGroup reports a workload whose pods cannot be known. Other groups are still planned.
func (x *expander) failGroup(field, format string, args ...any) {
	err := x.Source.Errorf(snapshot.ErrUnsupported, x.Prefix+field, format, args...)
	if x.wrapper != nil {
		x.wrapper.Err = cmp.Or(x.wrapper.Err, err)
		return
	}
	x.loader.Pending = append(x.loader.Pending, group.Failed(x.Source, err))
}

// labelled returns a copy of a template with more labels.
func labelled(template *corev1.PodTemplateSpec, labels map[string]string) *corev1.PodTemplateSpec {
	template = template.DeepCopy()
	template.Labels = merged(template.Labels, labels)
	return template
}

// merged returns a new map with the entries of both, and those of over where they differ.
func merged[M ~map[K]V, K comparable, V any](under, over M) M {
	all := make(M, len(under)+len(over))
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

// A conditionList is the status of a workload, as far as it says whether that has finished.
type conditionList struct {
	Conditions []struct {
		Type   string                 `json:"type"`
		Status metav1.ConditionStatus `json:"status"`
	} `json:"conditions"`
}

func (s conditionList) hasAny(types ...string) bool {
	for _, c := range s.Conditions {
		if c.Status == metav1.ConditionTrue && slices.Contains(types, c.Type) {
			return true
		}
	}
	return false
}
