package snapshot

import (
	"iter"
	"math"
	"slices"
)

// The rules of volumes that a caller may enforce itself, by naming them where it would name an
// unsupported constraint.
const (
	VolumeProvisioning = "volumeProvisioning" // each Mount with a Request gets a volume
	VolumeAttachLimits = "volumeAttachLimits" // no node gets more volumes than its drivers attach
)

// A Mount is a pod's use of a volume claim. Where a bound claim can be reached is in the pod's
// VolumeAffinity, so it needs a Mount only to count against an attach limit.
type Mount struct {
	// Claim is a name in the pod's namespace. With PerPod the name is "<pod>-<Claim>", so that
	// the pods of one template each have a claim of their own.
	Claim    string
	PerPod   bool
	ClaimUID string // optional; tells a claim from an earlier one of the same name

	// Driver, if not empty, is that whose attach limit the volume counts against, and Handle its
	// name for the volume. Without a Handle the claim stands for the volume.
	Driver, Handle string
	// NeedsDriver keeps the pod off the nodes whose attach limits do not list Driver.
	NeedsDriver bool

	// Request is set if the claim gets its volume only once a pod has a node. All the mounts of
	// one claim have equal ones.
	Request *VolumeRequest
}

// ClaimName returns the name of the claim that m stands for in the named pod.
func (m *Mount) ClaimName(pod string) string {
	if m.PerPod {
		return pod + "-" + m.Claim
	}
	return m.Claim
}

// A VolumeID tells a volume from the others that count against an attach limit.
type VolumeID struct{ Driver, Handle string }

// Attaches yields the volumes of p that count against an attach limit, perhaps more than once.
func (p *Pod) Attaches() iter.Seq[VolumeID] {
	return func(yield func(VolumeID) bool) {
		for i := 0; p.Constraints != nil && i < len(p.Constraints.Mounts); i++ {
			m := &p.Constraints.Mounts[i]
			if m.Driver == "" {
				continue
			}
			id := VolumeID{m.Driver, m.Handle}
			if id.Handle == "" {
				id.Handle = "\x00" + p.Namespace + "/" + m.ClaimName(p.Name)
			}
			if !yield(id) {
				return
			}
		}
	}
}

// A VolumeRequest is what a claim without a volume asks for. It takes a free Volume that
// serves it or, failing that, has one provisioned.
type VolumeRequest struct {
	Class string
	Size  int64 // bytes
	// Mode and AttributesClass must equal those of the volume.
	Mode, AttributesClass string
	// A free volume must have all of AccessModes, and labels that match Selector.
	AccessModes []string
	Selector    Selector

	// Provisionable is set if a volume can be made for a node that matches Topology. With
	// NeedsCapacity, a StorageCapacity must also offer that node Size.
	Provisionable bool
	Topology      NodeTerms
	NeedsCapacity bool

	// Gate, if not empty, says why it cannot be known where the volume will be. The claim's pods
	// then wait, unless the caller enforces VolumeProvisioning.
	Gate string
}

// A Volume is one that exists already, as a PersistentVolume does. It serves one claim.
type Volume struct {
	Name   string
	Labels map[string]string
	// These are compared with the fields of a VolumeRequest.
	Class                 string
	Size                  int64
	Mode, AttributesClass string
	AccessModes           []string

	// Nodes are those that reach it.
	Nodes NodeTerms
	// ReservedFor has no Name while the volume is free. Applying a plan sets it.
	ReservedFor VolumeClaimID
}

// A VolumeClaimID names a volume claim. A UID that is set must be that of the claim.
type VolumeClaimID struct{ Namespace, Name, UID string }

// Serves reports whether v, if it is free and within reach, meets a request.
func (v *Volume) Serves(r *VolumeRequest) bool {
	lacks := func(mode string) bool { return !slices.Contains(v.AccessModes, mode) }
	return r != nil && v.holds(r) && r.Selector.Matches(v.Labels) && !slices.ContainsFunc(r.AccessModes, lacks)
}

// holds is all that is asked of a volume which is reserved for the claim.
func (v *Volume) holds(r *VolumeRequest) bool {
	return v.Class == r.Class && v.Size >= r.Size && v.Mode == r.Mode && v.AttributesClass == r.AttributesClass
}

// A StorageCapacity says how large a volume of a class can be provisioned for some nodes. As in
// Kubernetes, no claim uses any of it up.
type StorageCapacity struct {
	Name  string
	Class string
	Nodes Selector // of their labels
	Size  int64    // bytes
}

// An Attachment is a volume that takes a place on a node, whether or not a pod there uses it.
type Attachment struct {
	Name, Node string
	VolumeID
}

// NoAttachLimit is the limit of a driver that attaches any number of volumes.
const NoAttachLimit = math.MaxInt

// A VolumeBinding says where a claim with a Request gets its volume. One of Volume and Node is set.
type VolumeBinding struct {
	Claim  string // in the namespace of the plan's group
	Volume string // the one that it takes
	Node   string // the one that a volume is provisioned for
}
