package snapshot

// A Budget says how many of some pods may be evicted, as the status of a
// PodDisruptionBudget does.
type Budget struct {
	Namespace, Name string
	// Selector picks the pods of the namespace that are covered. As in
	// kube-scheduler, an empty one covers none, and none covers a pod without labels.
	Selector Selector
	// Allowed is how many more may go. Applying a plan lowers it.
	Allowed int
	// Disrupted names the pods that were taken from Allowed already.
	Disrupted []string
}

// An Eviction names a running pod that must be gone. A UID that is set must be
// that of the pod.
type Eviction struct {
	Namespace, Pod, UID string
	Node                string
}
