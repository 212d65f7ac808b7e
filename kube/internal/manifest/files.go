package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// EachFile calls read for a file, or for the .yaml, .yml and .json files in and below
// a folder, hidden ones excepted.
func EachFile(path string, read func(name string, r io.Reader) error) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return readFile(path, read)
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
		return readFile(filepath.Join(path, name), read)
	})
	if err == nil && !found {
		return fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return err
}

func readFile(path string, read func(name string, r io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(read(path, file), file.Close())
}
