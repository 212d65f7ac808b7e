package object

import (
	"slices"
	"strconv"

	"github.com/muster/muster/snapshot"
)

// Findings collect what is wrong with one object, so that a conversion can be
// written straight through and checked once at its end.
type Findings struct {
	Source   *Object
	Prefix   string // of every field: "spec.template." in a workload's pods
	Err      error  // the first failure
	Warnings []error
}

// Failf records a fault of a field, unless there is one already.
func (f *Findings) Failf(field, format string, args ...any) {
	if f.Err == nil {
		f.Err = f.Source.Errorf(snapshot.ErrInvalid, f.Prefix+field, format, args...)
	}
}

// Require records a fault of a field unless ok.
func (f *Findings) Require(ok bool, field, detail string) {
	if !ok {
		f.Failf(field, "%s", detail)
	}
}

// RequireIfUnderstood is Require for a rule that an unknown field may satisfy in
// a later release. That field fails the groups concerned instead.
func (f *Findings) RequireIfUnderstood(ok bool, field, detail string) {
	f.Require(ok || len(f.Source.Unknown) > 0, field, detail)
}

// Warnf records a field that has no effect, or not the likely one.
func (f *Findings) Warnf(field, format string, args ...any) {
	f.Warnings = append(f.Warnings, f.Source.Errorf(snapshot.ErrUnsupported, f.Prefix+field, format, args...))
}

// Item returns the path of a list's i'th item.
func Item(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }

// Union returns the strings of both lists, sorted and without repeats.
func Union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
