package snapshot

// A Plan says where the pending pods of a group go. It holds names and UIDs, so
// it can be checked against any later state of the cluster.
type Plan struct {
	// Group has the pods that the bindings name.
	Group *PodGroup
	// Bindings are in an order in which each pod passes every rule, given the
	// pods before it.
	Bindings []Binding
}

// A Binding puts one pod, in the namespace of the plan's group, on a node. A
// UID that is set must be that of the object.
type Binding struct {
	Pod, PodUID   string
	Node, NodeUID string
}
