package kinds

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
)

// A Kind is a sort of object that has a bearing on scheduling, in any version.
type Kind struct {
	schema.GroupKind
	Namespaced bool
	Stage      Stage
	API        group.API    // of the group that an object declares, if it does
	Type       reflect.Type // what an object is decoded into

	// Each step is taken for all the objects of the stage before the next.
	steps []func(*Loader, *object.Findings)
	// expand makes the pods of a workload. If it is editable, it does so beside those that exist.
	expand   func(*expander)
	editable bool
	// missing, if not nil, finds the pods that a workload of a live cluster is yet to add to those of a gang.
	missing func(*expander, census) Missing
}

// All returns the rows of the table, which must not be modified.
func All() []*Kind { return table }

// Find returns nil for a kind that is not in the table.
func Find(name schema.GroupKind) *Kind {
	for _, k := range table {
		if k.GroupKind == name {
			return k
		}
	}
	return nil
}

// Of returns the kind of an object that has been read.
func Of(o *object.Object) *Kind { return cmp.Or(Find(o.GVK.GroupKind()), unknownKind) }

// MakesPods reports whether an object of the kind is a pod or a workload.
func (k *Kind) MakesPods() bool { return k.Stage >= WorkloadStage }

// IsFollowed reports whether the kind is a workload that a live cluster may be followed in.
func (k *Kind) IsFollowed() bool { return k.missing != nil }

// SetsLimits reports whether an object of the kind is a queue or a quota, and not merely read by one.
func (k *Kind) SetsLimits() bool {
	return k.Stage == QuotaStage && (strings.HasSuffix(k.Kind, "Queue") || k.Kind == "ResourceQuota")
}

// IsCustom reports whether a kind is none of Kubernetes' own. Its type then has only the fields that are read.
func (k *Kind) IsCustom() bool { return isCustom(k.Group) }

func isCustom(apiGroup string) bool {
	return strings.Contains(apiGroup, ".") && !strings.HasSuffix(apiGroup, ".k8s.io")
}

// A Stage says when the objects of a kind are converted. Each reads only what
// those before it have gathered, and takes its objects in order of name.
type Stage int

// The stages, in order.
const (
	AdmissionStage   Stage = iota // what an API server applies to a new pod
	SettingStage                  // few objects, of which one bears on the others as a default does
	IndependentStage              // objects that depend on no other
	QuotaStage                    // read only if groups are to be charged to queues
	VolumeStage
	AttachmentStage
	BudgetStage
	SliceStage
	ClassStage
	ClaimStage
	TemplateStage // what groups and workloads are made from
	GroupStage
	WorkloadStage // before the pods, some of which a rollout deletes
	PodStage
	stages
)

// IsLive reports whether a live cluster is followed in the kinds of a stage. The
// others matter only until admission and the controllers have done their work.
func (s Stage) IsLive() bool { return s != AdmissionStage && s != TemplateStage && s != WorkloadStage }

type scope bool

const (
	clusterWide scope = false
	namespaced  scope = true
)

// row returns a kind whose objects are decoded into a T, and passed to each step.
func row[T any](apiGroup, name string, s scope, stage Stage, steps ...func(*Loader, *object.Findings, *T)) *Kind {
	k := &Kind{GroupKind: schema.GroupKind{Group: apiGroup, Kind: name}, Namespaced: s == namespaced, Stage: stage, Type: reflect.TypeFor[T]()}
	for _, step := range steps {
		k.steps = append(k.steps, func(l *Loader, f *object.Findings) {
			value, _ := any(f.Source.Value).(*T) // true of all but a packed pod
			step(l, f, value)
		})
	}
	return k
}

// inCatalog is the step of a kind that pods look up in the catalog.
func inCatalog[T any](add func(*convert.Catalog, *object.Findings, *T)) func(*Loader, *object.Findings, *T) {
	return func(l *Loader, f *object.Findings, value *T) { add(l.Catalog, f, value) }
}

// asEntry is the step of a kind whose objects each give the snapshot an entry, unless that is nil.
func asEntry[T any](entryOf func(*convert.Catalog, *object.Findings, *T) convert.Entry) func(*Loader, *object.Findings, *T) {
	return func(l *Loader, f *object.Findings, value *T) {
		if entry := entryOf(l.Catalog, f, value); entry != nil {
			l.addEntry(f.Source, entry)
		}
	}
}

// gang returns a kind whose objects each declare a group. An unknown field in one fails its group.
func gang[T any](apiGroup, name string, a group.API, declare func(*Loader, *object.Findings, *group.Declaration, *T)) *Kind {
	k := row(apiGroup, name, namespaced, GroupStage, func(l *Loader, f *object.Findings, value *T) {
		d := l.Groups.Declare(a, f.Source)
		d.Unsupported = slices.Clone(f.Source.Unknown)
		declare(l, f, d, value)
	})
	k.API = a
	return k
}

// workload returns a kind whose controller makes pods. The function is called for each object
// that has none in the input, and hands them to [expander.addGang] or [expander.addIndependent].
func workload[T any](apiGroup, name string, expand func(*expander, *T)) *Kind {
	k := row[T](apiGroup, name, namespaced, WorkloadStage)
	k.expand = func(x *expander) {
		value, _ := any(x.Source.Value).(*T)
		expand(x, value)
	}
	k.steps = append(k.steps, func(l *Loader, f *object.Findings) {
		if x := l.newExpander(f); x.awaitsPods(k) && x.isUsable(k) {
			k.expand(x)
		}
	})
	return k
}

// editable marks a workload that is expanded even if it has pods, when it is about to be applied.
func editable(k *Kind) *Kind {
	k.editable = true
	return k
}

// followed lets a live scheduler ask which pods a workload is yet to make.
func followed[T any](k *Kind, missing func(*expander, *T, census) Missing) *Kind {
	k.missing = func(x *expander, made census) Missing {
		value, _ := any(x.Source.Value).(*T)
		return missing(x, value, made)
	}
	return k
}

// followedByRoles is [followed] for a workload whose controller makes all its pods at once.
func followedByRoles(k *Kind) *Kind {
	k.missing = func(x *expander, made census) Missing {
		k.expand(x)
		return missingFromRoles(x, made)
	}
	return k
}
