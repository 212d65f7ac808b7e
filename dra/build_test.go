package dra_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/snapshot"
)

// Short names keep a case on one line.
type (
	request   = snapshot.DeviceRequest
	selectors = []snapshot.DeviceSelector
	specs     = []*snapshot.ClaimSpec
)

const driver = "d.io"

// device parses "name word word". A word is an attribute (key=value, or key=a,b for
// a list), a capacity (key:amount), a draw (set.counter:amount), a taint (!effect),
// "shareable" or "delayed".
func device(text string) snapshot.Device {
	words := strings.Fields(text)
	d := snapshot.Device{
		Name: words[0], Attributes: map[string]snapshot.Attribute{}, Capacity: map[string]snapshot.Capacity{}, Counters: map[string]snapshot.Quantities{},
	}
	for _, word := range words[1:] {
		key, value, isAttribute := strings.Cut(word, "=")
		limit, amount, isAmount := strings.Cut(word, ":")
		set, counter, isDraw := strings.Cut(limit, ".")
		n, _ := strconv.Atoi(amount)
		switch {
		case isAttribute:
			d.Attributes[strings.Replace(key, "root", dra.PCIeRoot, 1)] = attribute(value)
		case isAmount && isDraw:
			if d.Counters[set] == nil {
				d.Counters[set] = snapshot.Quantities{}
			}
			d.Counters[set][counter] = units(n)
		case isAmount:
			d.Capacity[limit] = snapshot.Capacity{Value: units(n)}
		case word[0] == '!':
			d.Taints = append(d.Taints, snapshot.Taint{Key: "sick", Effect: snapshot.Effect(word[1:])})
		default:
			d.Shareable, d.Delayed = d.Shareable || word == "shareable", d.Delayed || word == "delayed"
		}
	}
	return d
}

func attribute(text string) snapshot.Attribute {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return snapshot.IntAttribute(n)
	}
	return snapshot.Attribute{Values: strings.Split(strings.Trim(text, "'"), ","), List: strings.Contains(text, ",")}
}

func units(n int) snapshot.Quantity { return snapshot.Quantity(n) * snapshot.Unit }

// pool publishes devices, separated by semicolons, on the node n1. Each counter set
// has 2 of "x" and 1 each of "y" and "z".
func pool(text string) snapshot.Slice {
	slice := snapshot.Slice{Name: "p", Driver: driver, Pool: "p", Reach: snapshot.Reach{Node: "n1"}, CounterSets: map[string]snapshot.Quantities{}}
	for _, d := range strings.Split(text, ";") {
		slice.Devices = append(slice.Devices, device(d))
		for set := range device(d).Counters {
			slice.CounterSets[set] = snapshot.Quantities{"x": units(2), "y": units(1), "z": units(1)}
		}
	}
	return slice
}

// build has the nodes n1 and n2 in rack r1 and n3 in r2. Held lists devices of the
// pool p, as "name" or for a share of "bw" as "name:amount".
func build(t *testing.T, held string, slices ...snapshot.Slice) *snapshot.Snapshot {
	t.Helper()
	snap := new(snapshot.Snapshot)
	for i, rack := range []string{"r1", "r1", "r2"} {
		require.NoError(t, snap.SetNode(snapshot.Node{Name: fmt.Sprint("n", i+1), Labels: map[string]string{"rack": rack}}))
	}
	for _, slice := range slices {
		require.NoError(t, snap.SetSlice(slice))
	}
	var allocation snapshot.Allocation
	for _, word := range strings.Fields(held) {
		name, amount, shared := strings.Cut(word, ":")
		n, _ := strconv.Atoi(amount)
		allocation.Devices = append(allocation.Devices, snapshot.AllocatedDevice{
			DeviceID: snapshot.DeviceID{Driver: driver, Pool: "p", Device: name}, Shared: shared, Consumed: snapshot.Quantities{"bw": units(n)},
		})
	}
	require.NoError(t, snap.SetClaim(snapshot.Claim{Name: "held", Allocation: &allocation}))
	return snap
}

func claim(requests ...request) *snapshot.ClaimSpec { return &snapshot.ClaimSpec{Requests: requests} }

// some asks for devices with the given attributes.
func some(name string, count int, attributes ...string) request {
	r := request{Name: name, Count: count}
	for _, text := range attributes {
		key, value, _ := strings.Cut(text, "=")
		r.Selectors = append(r.Selectors, dra.AttributeIs(key, attribute(value)))
	}
	return r
}

func share(name string, bandwidth int) request {
	return request{Name: name, Capacity: snapshot.Quantities{"bw": units(bandwidth)}}
}

func either(name string, options ...request) request {
	return request{Name: name, FirstAvailable: options}
}

func matching(spec *snapshot.ClaimSpec, id string, requests ...string) *snapshot.ClaimSpec {
	spec.Constraints = append(spec.Constraints, snapshot.DeviceConstraint{Match: driver + "/" + id, Requests: requests})
	return spec
}

func distinct(spec *snapshot.ClaimSpec, id string, requests ...string) *snapshot.ClaimSpec {
	spec.Constraints = append(spec.Constraints, snapshot.DeviceConstraint{Distinct: driver + "/" + id, Requests: requests})
	return spec
}

func on(nodes string, claims ...*snapshot.ClaimSpec) (demands []dra.Demand) {
	for _, spec := range claims {
		demands = append(demands, dra.Demand{Spec: spec, Nodes: strings.Fields(nodes)})
	}
	return demands
}

// outcome says what became of some demands: "request=device ..." for each, with the
// share of "bw" if there is one, or else the refusal or the error.
func outcome(snap *snapshot.Snapshot, demands []dra.Demand) string {
	result, err := dra.New(dra.Options{}).Allocate(context.Background(), snap, demands)
	if err != nil {
		return "error: " + err.Error()
	}
	if result.Verdict != dra.Allocated {
		return result.Conflict.Message
	}
	var claims []string
	for _, allocation := range result.Allocations {
		var words []string
		for _, d := range allocation.Devices {
			word := d.Request + "=" + d.Device
			if amount, ok := d.Consumed["bw"]; ok {
				word += ":" + amount.String()
			}
			words = append(words, word)
		}
		claims = append(claims, strings.Join(words, " "))
	}
	return strings.Join(claims, "; ")
}

// A nodeCase is some claims on the node n1.
type nodeCase struct {
	name, devices, held string
	claims              specs
	want                string
}

func runNodeCases(t *testing.T, cases []nodeCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			require.Equal(t, c.want, outcome(build(t, c.held, pool(c.devices)), on("n1", c.claims...)))
		})
	}
}
