package kube

import (
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/muster/muster/snapshot"
)

// An object is a Kubernetes object and where it came from.
type object struct {
	value metav1.Object
	gvk   schema.GroupVersionKind
	file  string // empty for a typed object
	// unknown are the paths of the fields, inside constraints, that value lacks.
	unknown []string
}

// errorf returns an error that names the file, the object and the field.
func (o *object) errorf(code snapshot.Code, field, format string, args ...any) error {
	name := o.value.GetName()
	if name == "" {
		name = o.value.GetGenerateName()
	}
	if namespace := o.value.GetNamespace(); namespace != "" && name != "" {
		name = namespace + "/" + name
	}
	err := &snapshot.Error{Code: code, Object: o.gvk.Kind + " " + strconv.Quote(name), Field: field, Detail: fmt.Sprintf(format, args...)}
	if o.file == "" {
		return err
	}
	return fmt.Errorf("%s: %w", o.file, err)
}

func errNil(what string) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: what, Detail: "is nil"}
}

// findings collect what is wrong with one object, so that a conversion can be
// written straight through and checked once at its end.
type findings struct {
	source   *object
	prefix   string // of every field: "spec.template." in a workload's pods
	err      error  // the first failure
	warnings []error
}

func (f *findings) failf(field, format string, args ...any) {
	if f.err == nil {
		f.err = f.source.errorf(snapshot.ErrInvalid, f.prefix+field, format, args...)
	}
}

func (f *findings) require(ok bool, field, detail string) {
	if !ok {
		f.failf(field, "%s", detail)
	}
}

func (f *findings) warnf(field, format string, args ...any) {
	f.warnings = append(f.warnings, f.source.errorf(snapshot.ErrUnsupported, f.prefix+field, format, args...))
}

// item returns the path of a list's i'th item.
func item(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }

// The names of the constraints that are recognised and not implemented. A caller
// that enforces one gives its name in gang.Options.Enforced.
const (
	volumeProvisioning = "volumeProvisioning"
	volumeAttachLimits = "volumeAttachLimits"
	inlineDisks        = "inlineDisks"
	minResources       = "minResources"
	minTaskMember      = "minTaskMember"
	subGroupPolicy     = "subGroupPolicy"
	networkTopology    = "networkTopology"
	elasticPodSets     = "elasticPodSets"
	podSetClaims       = "podSetClaims"
)
