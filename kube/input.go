package kube

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// An Input gathers objects, in any order, for [Input.Load]. Kinds that have no
// bearing on scheduling are passed over. The zero value is empty and ready to
// use. It is not safe for concurrent use.
type Input struct {
	objects  []*object
	warnings []error
}

// Add adds copies of objects: those of k8s.io/api, of this package, unstructured
// ones, or any that encode to the same JSON. All but the first sort must have
// their apiVersion and kind set.
func (in *Input) Add(objects ...metav1.Object) error {
	for i, value := range objects {
		if isNil(value) {
			return &snapshot.Error{Code: snapshot.ErrInvalid, Object: item("objects", i), Detail: "is nil"}
		}
		if err := in.addTyped(&object{value: value, gvk: kindOf(value)}); err != nil {
			return err
		}
	}
	return nil
}

func isNil(value metav1.Object) bool {
	v := reflect.ValueOf(value)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func (in *Input) addTyped(o *object) error {
	if o.gvk.Kind == "" || o.gvk.Version == "" {
		o.gvk.Kind = fmt.Sprintf("%T", o.value)
		return o.errorf(snapshot.ErrInvalid, "", "has no apiVersion or no kind")
	}
	// Nodes and pods are nearly all of a cluster, and copying beats encoding.
	switch value := o.value.(type) {
	case *corev1.Node:
		o.value = value.DeepCopy()
		return in.keep(o, clusterWide)
	case *corev1.Pod:
		o.value = value.DeepCopy()
		return in.keep(o, namespaced)
	}
	document, err := json.Marshal(o.value)
	if err != nil {
		return o.errorf(snapshot.ErrInvalid, "", "%v", err)
	}
	return in.decode(o, document)
}

// ReadPath reads a file, or the .yaml, .yml and .json files in and below a
// folder, hidden ones excepted.
func (in *Input) ReadPath(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return in.readFile(path)
	}
	found := false
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		found = true
		return in.readFile(filepath.Join(path, name))
	})
	if err == nil && !found {
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return err
}

func (in *Input) readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(in.Read(path, file), file.Close())
}

// Read reads a stream of YAML or JSON documents, each an object or a list of
// them. Errors about its objects begin with name.
func (in *Input) Read(name string, r io.Reader) error {
	documents, err := manifest.Documents(r)
	if err != nil {
		return &snapshot.Error{Code: snapshot.ErrInvalid, Object: name, Detail: err.Error()}
	}
	if !slices.ContainsFunc(documents, func(d json.RawMessage) bool { return !isNull(d) }) {
		in.warnings = append(in.warnings, fmt.Errorf("%s: is empty", name)) // as a failed export leaves it
	}
	for i, document := range documents {
		if err := in.readDocument(place{file: name, path: fmt.Sprintf("document %d", i+1)}, document); err != nil {
			return err
		}
	}
	return nil
}

// A place is where a document stands in a file.
type place struct {
	file, path string
	depth      int             // the number of lists around it
	implied    metav1.TypeMeta // by a typed list, such as PodList
}

const maxListDepth = 4

func (p place) errorf(format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: p.file + ": " + p.path, Detail: fmt.Sprintf(format, args...)}
}

// A header is what must be known of a document before it can be decoded.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Namespace    string `json:"namespace"`
		Name         string `json:"name"`
		GenerateName string `json:"generateName"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

func isNull(document []byte) bool { return string(document) == "null" }

func (in *Input) readDocument(at place, document []byte) error {
	switch {
	case isNull(document):
		return nil
	case document[0] == '[':
		return in.readItems(at, document)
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
		return in.readItems(at, h.Items)
	case h.Items != nil && strings.HasSuffix(strings.ToLower(h.Kind), "list"):
		return at.errorf("kind: %q is not spelt as a list is, such as List or PodList", h.Kind)
	case h.Kind == "List":
		return at.errorf("items: is missing")
	case err != nil || version.Version == "":
		return at.errorf("apiVersion: %q is not a group and version such as batch/v1", h.APIVersion)
	}
	name := &metav1.ObjectMeta{Namespace: h.Metadata.Namespace, Name: h.Metadata.Name, GenerateName: h.Metadata.GenerateName}
	return in.decode(&object{value: name, gvk: version.WithKind(h.Kind), file: at.file}, document)
}

func (in *Input) readItems(list place, document []byte) error {
	var items []json.RawMessage
	if err := json.Unmarshal(document, &items); err != nil {
		return list.errorf("items: is not a list")
	}
	if list.depth++; list.depth > maxListDepth {
		return list.errorf("lists are nested more than %d deep", maxListDepth)
	}
	for i, document := range items {
		at := list
		at.path += item(", items", i)
		if err := in.readDocument(at, document); err != nil {
			return err
		}
	}
	return nil
}

// decode replaces the value of o, which so far serves to name it, and keeps o
// if its kind is of use.
func (in *Input) decode(o *object, document []byte) error {
	k, err := lookUpKind(o.gvk)
	if err != nil {
		return o.errorf(snapshot.ErrInvalid, "kind", "%v", err)
	}
	if k == nil {
		return nil
	}
	value, _ := reflect.New(k.goType).Interface().(metav1.Object) // true of all kinds
	unknown, fault := manifest.Decode(document, value)
	if fault != nil {
		return o.errorf(snapshot.ErrInvalid, fault.Field, "%s", fault.Detail)
	}
	if o.gvk.Group == resourcev1.GroupName {
		o.keepUnimplemented(unknown, document)
	} else if _, unread := value.(*foreignWorkload); !unread {
		if err := o.judgeUnknown(unknown); err != nil {
			return err
		}
	}
	o.value = value
	return in.keep(o, k.scope)
}

func (in *Input) keep(o *object, s scope) error {
	if s == namespaced {
		o.value.SetNamespace(cmp.Or(o.value.GetNamespace(), metav1.NamespaceDefault))
	} else {
		o.value.SetNamespace("")
	}
	switch name := cmp.Or(o.value.GetName(), o.value.GetGenerateName()); {
	case name == "":
		return o.errorf(snapshot.ErrInvalid, "metadata.name", "is missing")
	case strings.Contains(name, "/"):
		return o.errorf(snapshot.ErrInvalid, "metadata.name", "may not contain a slash")
	}
	in.objects = append(in.objects, o)
	return nil
}
