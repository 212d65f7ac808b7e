package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/snapshot"
)

// printClaims prints a line for each claim, those of the group first.
func printClaims(out printer, claims []snapshot.ClaimBinding) {
	if len(claims) == 0 {
		return
	}
	claims = slices.SortedFunc(slices.Values(claims), func(a, b snapshot.ClaimBinding) int {
		return cmp.Or(strings.Compare(b.Group, a.Group), natural.Compare(a.Pod, b.Pod), strings.Compare(a.Name, b.Name))
	})
	width := 0
	for _, claim := range claims {
		width = max(width, len(claimLabel(claim)))
	}
	out.linef("  devices")
	for _, claim := range claims {
		out.linef("    %-*s  %s", width, claimLabel(claim), describeDevices(claim.Allocation.Devices))
	}
}

func claimLabel(claim snapshot.ClaimBinding) string {
	switch {
	case claim.Group != "":
		return "(group) " + claim.Name
	case claim.Name == snapshot.ExtendedResources:
		return claim.Pod
	default:
		return claim.Pod + " " + claim.Name
	}
}

// describeDevices names a request and a pool once for a run of their devices.
func describeDevices(devices []snapshot.AllocatedDevice) string {
	var runs []string
	for i, d := range devices {
		if i > 0 && d.Request == devices[i-1].Request && d.Driver == devices[i-1].Driver && d.Pool == devices[i-1].Pool {
			runs[len(runs)-1] += "," + d.Device + describeUse(d)
		} else {
			runs = append(runs, fmt.Sprintf("%s=%s%s", d.Request, d.DeviceID, describeUse(d)))
		}
	}
	return cmp.Or(strings.Join(runs, " "), "none")
}

func describeUse(d snapshot.AllocatedDevice) string {
	var notes []string
	if d.AdminAccess {
		notes = append(notes, "admin")
	}
	for _, name := range slices.Sorted(maps.Keys(d.Consumed)) {
		notes = append(notes, fmt.Sprintf("%s %s", d.Consumed[name], name))
	}
	if len(notes) == 0 {
		return ""
	}
	return "(" + strings.Join(notes, ", ") + ")"
}
