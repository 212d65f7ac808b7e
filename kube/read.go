package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/snapshot"
)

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
	if r == nil {
		return errNil("reader of " + strconv.Quote(name))
	}
	documents, err := manifest.Documents(r)
	if err != nil {
		return &snapshot.Error{Code: snapshot.ErrInvalid, Object: name, Detail: err.Error()}
	}
	if !slices.ContainsFunc(documents, func(d json.RawMessage) bool { return !isNull(d) }) {
		in.warnings = append(in.warnings, fmt.Errorf("%s: is empty", name)) // as a failed export leaves it
	}
	found := listing{tally: in.read}
	for i, document := range documents {
		if err := found.addDocument(place{file: name, path: fmt.Sprintf("document %d", i+1)}, document); err != nil {
			return err
		}
	}
	in.read = found.tally
	for _, o := range found.objects {
		if err := in.decode(o.placeholder(name), o.document); err != nil {
			return err
		}
	}
	return nil
}
