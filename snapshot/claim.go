package snapshot

// The limits of Kubernetes on one claim.
const (
	MaxClaimDevices = 32  // devices, and also requests and constraints
	MaxClaimPods    = 256 // pods that use it, unless it is their group's
)

// A ClaimSpec asks for devices: all of its requests, or none.
type ClaimSpec struct {
	Requests    []DeviceRequest
	Constraints []DeviceConstraint
}

// A DeviceRequest asks for different devices of one kind.
type DeviceRequest struct {
	Name string
	// FirstAvailable, if not empty, stands in place of the fields below. Its first
	// entry with which all else can be met is used, and is then named
	// "<request>/<entry>". An entry has no FirstAvailable or AdminAccess.
	FirstAvailable []DeviceRequest

	// A device must pass the selectors of Class, if one is named, and then
	// Selectors, which are asked in order until one says no.
	Class     string
	Selectors []DeviceSelector
	// Count is the number of devices, and zero is one. All asks instead for every
	// device that the node reaches and the selectors pass, and for at least one.
	Count int
	All   bool
	// Capacity is the share to take of a shareable device, and the least that any
	// other must have.
	Capacity    Quantities
	Tolerations []Toleration
	// AdminAccess may take devices that are in use, and does not use them up.
	AdminAccess bool
}

// A DeviceConstraint relates the devices of one claim by an attribute, which each
// must have. Exactly one of Match and Distinct names it, as "domain/id".
type DeviceConstraint struct {
	// Requests are those it covers, as "<request>" or "<request>/<entry>". None
	// is all.
	Requests        []string
	Match, Distinct string
}

// A ClaimRef is an entry in the claims of a pod or a group. With Claim it is that
// claim of the snapshot, which any number of pods may share. With Spec it is a
// claim of the pod's or the group's own, made when a plan is applied. A pod's
// entry with neither is the entry of the same Name in its group.
type ClaimRef struct {
	Name  string
	Claim string
	Spec  *ClaimSpec
}

// ExtendedResources is the Name of the entry, which no pod lists, for the devices
// that serve a pod's extended resources. Each request is named after its resource,
// followed from the second of its Portions on by "#2", "#3" and so on.
const ExtendedResources = "/extended-resources"

// A Claim is a request for devices that exists on its own, as a ResourceClaim does.
type Claim struct {
	Namespace, Name string
	UID             string // optional
	// Spec is read only while Allocation is nil.
	Spec       *ClaimSpec
	Allocation *Allocation

	// Pods are the names of those that the claim is reserved for. Its devices come
	// free when the last of them is released, unless it is Kept.
	Pods []string
	// Kept is set if it is also reserved for something else, such as a group.
	Kept bool
	// Terminating is set while it is being deleted. No more pods may then use it.
	Terminating bool
}

// An Allocation is the devices of one claim.
type Allocation struct {
	Devices []AllocatedDevice
	// Nodes are where pods that use the claim can run.
	Nodes NodeTerms
}

// An AllocatedDevice is a device, or a share of one, that serves a request.
type AllocatedDevice struct {
	Request string
	DeviceID
	AdminAccess bool
	// Shared is set for a share, which takes Consumed of each capacity. Otherwise
	// the device is taken whole.
	Shared   bool
	Consumed Quantities
}

// A ClaimBinding gives devices to a claim that had none.
type ClaimBinding struct {
	// Name is the claim's entry in the claims of Group, if that is set, and
	// otherwise of Pod. For a claim that pods share, Pod is any that the plan binds.
	Pod, Group string
	Name       string
	Allocation Allocation
}
