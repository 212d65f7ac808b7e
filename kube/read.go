package kube

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

// ReadPath reads a file, or the .yaml, .yml and .json files in and below a
// folder, hidden ones excepted.
func (in *Input) ReadPath(path string) error { return manifest.EachFile(path, in.Read) }

// Read reads a stream of YAML or JSON documents, each an object or a list of
// them. Errors about its objects begin with name. A list is read item by item, and
// of a cluster's nodes and running pods only what bears on scheduling is kept.
func (in *Input) Read(name string, r io.Reader) error {
	if r == nil {
		return errNil("reader of " + strconv.Quote(name))
	}
	l := listing{in: in, file: name}
	before := l.mark()
	if err := manifest.EachDocument(r, l.document); err != nil {
		l.restore(before)
		if _, named := errors.AsType[*snapshot.Error](err); !named {
			return &snapshot.Error{Code: snapshot.ErrInvalid, Object: name, Detail: err.Error()}
		}
		return err
	}
	if !l.hasContent {
		in.warnings = append(in.warnings, fmt.Errorf("%s: is empty", name)) // as a failed export leaves it
	}
	return nil
}
