package allocate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/snapshot"
)

// A Cause is the kind of thing that keeps some requests from being met.
type Cause string

// The causes, which package dra describes under the same names.
const (
	TooFewDevices Cause = "devices"
	ShortCounter  Cause = "counter"
	ShortCapacity Cause = "capacity"
	NoMatch       Cause = "match"
	NotDistinct   Cause = "distinct"
	MissingClass  Cause = "class"
	Combination   Cause = "combination"
)

// A Request is a request of a claim, of which Count instances are wanted.
type Request struct {
	Claim *Claim
	Name  string
	Count int
	// Wants, from ExplainWants, are the indexes of those instances in rising order.
	Wants []int
}

// A Conflict is some requests that cannot be met together. The zero value is none.
// Its slice must not be modified.
type Conflict struct {
	Requests []Request
	// Minimal is set if it was proved that they could be met without any one.
	Minimal bool
	Shortage

	text string // if it is known already
}

// A Shortage exports the fields of the public type of that name in package dra.
type Shortage struct {
	Cause                   Cause
	Name                    string
	Need, Have              snapshot.Quantity
	InUse, Tainted, Drained int
	Unusable                string

	furthest progress // of any device, with TooFewDevices
}

// String says it as a clause, such as `the request "gpu" needs 4 devices and 3 are
// available (5 in use)`.
func (c Conflict) String() string {
	if c.text != "" {
		return c.text
	}
	return c.describe()
}

func (c Conflict) describe() string {
	var names []string
	claims, plural := map[string]int{}, false
	for _, r := range c.Requests { // those of different claims may have one name
		if claims[r.Name] == 0 {
			names = append(names, r.Name)
		}
		claims[r.Name] += max(r.Count, 1)
	}
	for i, name := range names {
		names[i] = strconv.Quote(name)
		if claims[name] > 1 {
			names[i], plural = names[i]+" of "+strconv.Itoa(claims[name])+" claims", true
		}
	}
	const shown = 6
	if len(names) > shown {
		names = append(names[:shown-1], strconv.Itoa(len(names)-shown+1)+" more")
	}
	switch last := len(names) - 1; {
	case last < 0:
		return "no requests are known to conflict"
	case last > 0:
		return "the requests " + strings.Join(names[:last], ", ") + " and " + names[last] + " " + c.predicate("need")
	case plural:
		return "the requests " + names[0] + " " + c.predicate("need")
	default:
		return "the request " + names[0] + " " + c.predicate("needs")
	}
}

func (s Shortage) predicate(need string) string {
	switch s.Cause {
	case TooFewDevices:
		return fmt.Sprintf("%s %s and %s available%s", need, counted(s.Need, "device", "devices"), counted(s.Have, "is", "are"), s.others())
	case ShortCounter, ShortCapacity:
		if s.Need > s.Have {
			return fmt.Sprintf("%s %s of the %s %q and %s is left", need, s.Need, s.Cause, s.Name, s.Have)
		}
		return fmt.Sprintf("cannot be packed into what is left of the %s %q", s.Cause, s.Name)
	case NoMatch:
		return fmt.Sprintf("cannot have enough devices that agree on %q", s.Name)
	case NotDistinct:
		return fmt.Sprintf("cannot have enough devices that differ in %q", s.Name)
	case MissingClass:
		return fmt.Sprintf("%s the device class %q, which does not exist", need, s.Name)
	default:
		return "cannot be met in any combination"
	}
}

func counted(q snapshot.Quantity, one, several string) string {
	if q == snapshot.Unit {
		return "1 " + one
	}
	return strconv.FormatInt(int64(q/snapshot.Unit), 10) + " " + several
}

// others says what became of the suitable devices that are not available.
func (s Shortage) others() string {
	say := func(n int, what string) string {
		if n == 0 {
			return ""
		}
		return strconv.Itoa(n) + " " + what
	}
	parts := []string{say(s.InUse, "in use"), say(s.Tainted, "tainted"), say(s.Drained, "short of "+strconv.Quote(s.Name))}
	switch s.furthest {
	case rejected:
		parts = append(parts, "the selectors reject every device")
	case tooSmall:
		parts = append(parts, "no selected device has the capacity")
	case absent, suited:
	}
	if s.Unusable != "" {
		parts = append(parts, "the pool "+strconv.Quote(s.Unusable)+" is incomplete or invalid")
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
