package kube

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// The limits of manifests, beside those of package manifest.
const (
	maxNodes       = 100_000 // twenty times what Kubernetes supports
	maxObjectBytes = 8 << 20 // an API server takes 3 MiB, which indentation adds to
	maxListDepth   = 4
)

// A listing is the objects of one file, found and counted but not decoded. That
// takes little memory, so an input past a limit is refused before it takes much.
type listing struct {
	objects []*listed
	tally   tally // with the files before
}

// A tally counts what has been read from manifests.
type tally struct{ objects, nodes int }

type listed struct {
	gvk      schema.GroupVersionKind
	naming   naming
	document []byte
}

// placeholder returns an object that has only the kind and the name of l.
func (l *listed) placeholder(file string) *object {
	name := &metav1.ObjectMeta{Namespace: l.naming.Namespace, Name: l.naming.Name, GenerateName: l.naming.GenerateName}
	return &object{value: name, gvk: l.gvk, file: file}
}

// A place is where a document stands in a file.
type place struct {
	file, path string
	depth      int             // the number of lists around it
	implied    metav1.TypeMeta // by a typed list, such as PodList
}

func (p place) errorf(format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: p.file + ": " + p.path, Detail: fmt.Sprintf(format, args...)}
}

// A header is what must be known of a document before it can be decoded.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        naming        `json:"metadata"`
	Items           manifest.Span `json:"items"`
}

type naming struct {
	Namespace    string `json:"namespace"`
	Name         string `json:"name"`
	GenerateName string `json:"generateName"`
}

func isNull(document []byte) bool { return string(document) == "null" }

func (l *listing) addDocument(at place, document []byte) error {
	switch {
	case isNull(document):
		return nil
	case document[0] == '[':
		return l.addItems(at, document)
	case document[0] != '{':
		return at.errorf("%.60s is not a Kubernetes object", document)
	}
	h := header{TypeMeta: at.implied}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(document, &h); err != nil {
		_, fault := manifest.Decode(document, &h)
		return at.errorf("%v", fault)
	}
	version, err := schema.ParseGroupVersion(h.APIVersion)
	switch itemKind, isList := strings.CutSuffix(h.Kind, "List"); {
	case h.Kind == "":
		return at.errorf("kind: is missing")
	case isList && h.Items != nil:
		at.implied = metav1.TypeMeta{}
		if itemKind != "" {
			at.implied = metav1.TypeMeta{APIVersion: h.APIVersion, Kind: itemKind}
		}
		return l.addItems(at, h.Items)
	case h.Items != nil && strings.HasSuffix(strings.ToLower(h.Kind), "list"):
		return at.errorf("kind: %q is not spelt as a list is, such as List or PodList", h.Kind)
	case isList && (itemKind == "" || isRead(version.WithKind(itemKind))):
		return at.errorf("items: is missing")
	case err != nil || version.Version == "":
		return at.errorf("apiVersion: %q is not a group and version such as batch/v1", h.APIVersion)
	}
	return l.addObject(at, &listed{version.WithKind(h.Kind), h.Metadata, document})
}

func (l *listing) addItems(list place, items []byte) error {
	if isNull(items) {
		return nil
	}
	if items[0] != '[' {
		return list.errorf("items: is not a list")
	}
	if list.depth++; list.depth > maxListDepth {
		return list.errorf("lists are nested more than %d deep", maxListDepth)
	}
	for i, document := range manifest.Items(items) {
		at := list
		at.path += item(", items", i)
		if err := l.addDocument(at, document); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) addObject(at place, o *listed) error {
	if o.gvk.GroupKind() == (schema.GroupKind{Kind: "Node"}) {
		l.tally.nodes++
	}
	switch l.tally.objects++; {
	case l.tally.nodes > maxNodes:
		return at.errorf("the input has more than %d nodes", maxNodes)
	case l.tally.objects > manifest.MaxObjects:
		return at.errorf("the input has more than %d objects", manifest.MaxObjects)
	case len(o.document) > maxObjectBytes:
		return at.errorf("the %s is larger than %d MiB", o.gvk.Kind, maxObjectBytes>>20)
	}
	l.objects = append(l.objects, o)
	return nil
}
