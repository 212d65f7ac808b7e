package convert

import (
	"strconv"

	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// The annotations with which a pod asks KAI for part of a GPU.
const (
	gpuFraction = "gpu-fraction"
	gpuMemory   = "gpu-memory"
	gpuCards    = "gpu-fraction-num-devices"
)

// GPU is the resource whose cards KAI shares.
const GPU = "nvidia.com/gpu"

// GPUShares is the unsupported constraint of a pod that asks for a share. Only a caller that
// sees all nodes and pods can give it a card, and takes the constraint off when it does.
const GPUShares = "gpuShares"

// CardDriver is that of the devices which stand for cards that may be shared.
const CardDriver = "kai.scheduler"

// GPUShareClaim names the claim that stands for a pod's share. No claim of Kubernetes has a dot.
const GPUShareClaim = "kai.gpu"

// A GPUShare is a fraction, or so many MiB, of each of some cards. The zero value is none.
type GPUShare struct {
	Fraction float64
	MiB      int
	Cards    int
}

func asksForGPUShare(annotations map[string]string) bool {
	return annotations[gpuFraction] != "" || annotations[gpuMemory] != "" || annotations[gpuCards] != ""
}

func (c *podConverter) convertGPUShare() {
	if asksForGPUShare(c.pod.Annotations) {
		c.unsupported(GPUShares)
	}
}

// ParseGPUShare returns what the annotations of a pod ask for, or why KAI would refuse it. It
// does not fail the source of at, which only names the pod.
func ParseGPUShare(at *object.Findings, annotations map[string]string, requests snapshot.Resources) (GPUShare, error) {
	if !asksForGPUShare(annotations) {
		return GPUShare{}, nil
	}
	f, share := &object.Findings{Source: at.Source, Prefix: at.Prefix + AnnotationsField}, GPUShare{Cards: 1}
	switch fraction, memory := annotations[gpuFraction], annotations[gpuMemory]; {
	case fraction != "" && memory != "":
		f.Failf(gpuMemory, "cannot stand beside %s", gpuFraction)
	case fraction != "":
		share.Fraction, _ = strconv.ParseFloat(fraction, 64) // what is no number is out of range
		f.Require(share.Fraction > 0 && share.Fraction < 1, gpuFraction, "must be a number above 0 and below 1")
		f.Require(requests[GPU] == 0, gpuFraction, "cannot stand beside a request for whole GPUs")
	case memory != "":
		share.MiB = ParsePositive(f, gpuMemory, memory)
		f.Require(requests[GPU] == 0, gpuMemory, "cannot stand beside a request for whole GPUs")
	default:
		f.Failf(gpuCards, "needs %s or %s", gpuFraction, gpuMemory)
	}
	if cards := annotations[gpuCards]; cards != "" {
		share.Cards = ParsePositive(f, gpuCards, cards)
		f.Require(share.Cards <= snapshot.MaxClaimDevices, gpuCards, "may be 32 at most")
	}
	if f.Err != nil {
		return GPUShare{}, f.Err
	}
	return share, nil
}
