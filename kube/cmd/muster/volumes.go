package main

import (
	"slices"

	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/snapshot"
)

type jsonVolume struct {
	Claim  string `json:"claim"`
	Volume string `json:"volume,omitempty"` // the PersistentVolume that it takes
	Node   string `json:"node,omitempty"`   // or the node that one is provisioned for
}

func newJSONVolumes(bindings []snapshot.VolumeBinding) (volumes []jsonVolume) {
	for _, b := range bindings {
		volumes = append(volumes, jsonVolume(b))
	}
	return volumes
}

// printVolumes prints a line for each claim that had no volume.
func printVolumes(out printer, bindings []snapshot.VolumeBinding) {
	if len(bindings) == 0 {
		return
	}
	width := 0
	for _, b := range bindings {
		width = max(width, len(b.Claim))
	}
	out.linef("  volumes")
	for _, b := range slices.SortedFunc(slices.Values(bindings), func(a, b snapshot.VolumeBinding) int { return natural.Compare(a.Claim, b.Claim) }) {
		if b.Volume != "" {
			out.linef("    %-*s  %s", width, b.Claim, b.Volume)
		} else {
			out.linef("    %-*s  (provisioned for %s)", width, b.Claim, b.Node)
		}
	}
}
