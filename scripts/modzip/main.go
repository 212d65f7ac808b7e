// Modzip adds one module of a git repository to a module proxy in a folder.
//
//	modzip PROXY MODULE VERSION REPOSITORY COMMIT SUBDIRECTORY
package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 7 {
		log.Fatal("usage: modzip PROXY MODULE VERSION REPOSITORY COMMIT SUBDIRECTORY")
	}
	args := os.Args[1:]
	if err := publish(args[0], module.Version{Path: args[1], Version: args[2]}, args[3], args[4], args[5]); err != nil {
		log.Fatal("modzip: ", err)
	}
}

func publish(proxy string, m module.Version, repository, commit, subdirectory string) error {
	var archive bytes.Buffer
	if err := zip.CreateFromVCS(&archive, m, repository, commit, subdirectory); err != nil {
		return err
	}
	goMod, err := exec.Command("git", "-C", repository, "show", commit+":"+path.Join(subdirectory, "go.mod")).Output()
	if err != nil {
		return fmt.Errorf("reading go.mod at %s: %w", commit, err)
	}
	folder := filepath.Join(proxy, m.Path, "@v")
	write := func(name string, data []byte) error { return os.WriteFile(filepath.Join(folder, name), data, 0o644) }
	return errors.Join(
		os.MkdirAll(folder, 0o755),
		write(m.Version+".zip", archive.Bytes()),
		write(m.Version+".mod", goMod),
		write(m.Version+".info", fmt.Appendf(nil, `{"Version": %q}`, m.Version)),
		write("list", []byte(m.Version+"\n")),
	)
}
