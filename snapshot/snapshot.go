package snapshot

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/muster/muster/internal/cow"
	"github.com/muster/muster/internal/ledger"
)

// A Snapshot is the state of a cluster: its nodes, pods, devices and volumes, and what is left.
// The zero value is an empty cluster. Use Fork to copy one.
//
// Any number of goroutines may read a Snapshot, schedule against it and fork it
// at once. A write must not overlap any other use of the same Snapshot, but
// different forks are independent. To write during a loop over Nodes, Pods or
// Members, loop over a fork.
//
// A Snapshot copies the structs that it is given and shares the maps, slices and
// pointers inside them. Neither those nor the objects that it returns may be
// modified afterwards.
type Snapshot struct {
	handle
	inventoryHandle //nolint:unused // package inventory reaches it through its promoted method
	storageHandle   //nolint:unused // and so does package storage

	catalogue
	budgets cow.Set[budgetEntry]
	flavors cow.Set[flavorEntry]
}

type (
	handle = ledger.Handle[Node, Pod]
	store  = ledger.Store[Node, Pod]
)

func (s *Snapshot) read() *store { return ledger.Read(s) }

func (s *Snapshot) write() ledger.Writer[Node, Pod] { return ledger.Write(&s.handle, indexer{}) }

// New returns a snapshot of the given nodes and pods, in any order. A name that
// is used twice is an error.
func New(nodes []Node, pods []Pod) (*Snapshot, error) {
	s := new(Snapshot)
	// In order of name, each node goes to the end of its domains' lists.
	sorted := make([]*Node, len(nodes))
	for i := range nodes {
		sorted[i] = &nodes[i]
	}
	slices.SortFunc(sorted, func(a, b *Node) int { return strings.Compare(a.Name, b.Name) })
	for i, node := range sorted {
		if i > 0 && node.Name == sorted[i-1].Name {
			return nil, invalid(objectName("node", "", node.Name), "Name", "is used twice")
		}
		s.write().Reserve(node.Name)
	}
	// Pods go first, so that totals and indexes are worked out once for each node.
	for _, pod := range pods {
		if err := pod.flaw(nil).in("pod", pod.Namespace, pod.Name); err != nil {
			return nil, err
		}
		if s.write().SetPod(&pod) != nil {
			return nil, invalid(objectName("pod", pod.Namespace, pod.Name), "Name", "is used twice")
		}
	}
	for _, node := range sorted {
		if err := s.SetNode(*node); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Fork returns an independent copy of s in constant time. The two share their
// memory, and each copies a piece when it first writes to it. A fork of nil is
// an empty cluster.
func (s *Snapshot) Fork() *Snapshot {
	if s == nil {
		return new(Snapshot)
	}
	fork := new(Snapshot)
	fork.become(s)
	return fork
}

func (s *Snapshot) become(other *Snapshot) {
	s.catalogue, s.budgets, s.flavors = other.catalogue, other.budgets, other.flavors
	*s.pools(), *s.volumes() = *other.pools(), *other.volumes()
	ledger.Fork(&s.handle, &other.handle)
}

// Update makes several writes as one. It calls write with a fork, which s then becomes unless
// there is an error. A nil s is an [ErrInvalid].
func (s *Snapshot) Update(write func(fork *Snapshot) error) error {
	if s == nil {
		return invalid("snapshot", "", "is nil")
	}
	if write == nil {
		return nil
	}
	fork := s.Fork()
	err := write(fork)
	if err == nil {
		s.become(fork)
	}
	return err
}

// SetNode adds a node, or replaces the one of the same name and keeps its pods.
// Each label that is new to the node costs time in proportion to the number of
// nodes that have it.
func (s *Snapshot) SetNode(node Node) error {
	if err := node.validate(); err != nil {
		return err
	}
	var traits string
	if node.Unschedulable || len(node.Taints)+len(node.Features) > 0 {
		traits = fmt.Sprintf("%t %q %q", node.Unschedulable, node.Taints, node.Features)
	}
	s.write().SetNode(&node, ledger.ID{Name: node.Name, UID: node.UID}, node.Labels, traits, node.Allocatable)
	s.recount(node.Name)
	return nil
}

// RemoveNode removes a node and reports whether there was one. Its pods stay
// until they are removed: they are in no domain, and take their room again if
// the node returns.
func (s *Snapshot) RemoveNode(name string) bool {
	slot, ok := s.read().Slot(name)
	if ok {
		s.write().RemoveNode(slot)
		s.pools().RemoveNode(s.write().Owner(), int(slot))
	}
	return ok
}

// SetPod adds a pod, or replaces the one of the same namespace and name. It
// records a fact and checks no rule: the node may be overcommitted or missing.
// A pending pod has an effect only if it has a NominatedNode.
func (s *Snapshot) SetPod(pod Pod) error {
	if err := pod.flaw(nil).in("pod", pod.Namespace, pod.Name); err != nil {
		return err
	}
	s.setPod(&pod)
	return nil
}

func (s *Snapshot) setPod(pod *Pod) { s.write().SetPod(pod) }

// Release removes a pod as RemovePod does, and then does what the cluster's
// controllers would: it takes the pod off its claims, and frees each that was
// reserved for that pod alone. One that Apply made for the pod is removed, and so is
// an Attachment of which the pod was the last user. Volume claims keep their volumes.
// Release is how to end a pod in a simulation, and how to take back one that Apply
// bound or nominated.
func (s *Snapshot) Release(namespace, name string) bool {
	s.unreserve(namespace, name)
	if s.volumes().Attachments.Empty() {
		return s.RemovePod(namespace, name)
	}
	known, ok := s.read().Pod(namespace, name)
	if ok {
		s.RemovePod(namespace, name)
		s.detach(known)
	}
	return ok
}

// RemovePod removes a pod and reports whether there was one. Its claims stay.
func (s *Snapshot) RemovePod(namespace, name string) bool {
	return s.write().RemovePod(namespace, name)
}

// SetNamespace sets the labels that a PodTerm's NamespaceSelector reads. Nil
// labels forget the namespace.
func (s *Snapshot) SetNamespace(name string, labels map[string]string) {
	s.write().SetNamespace(name, labels)
}

// SetLimit adds a limit, or replaces the one of the same name.
func (s *Snapshot) SetLimit(name string, limit Limit) error {
	if err := limit.validate(name); err != nil {
		return err
	}
	s.write().SetLimit(name, ledger.Limit(limit))
	return nil
}

// RemoveLimit removes a limit and reports whether there was one.
func (s *Snapshot) RemoveLimit(name string) bool { return s.write().RemoveLimit(name) }

// Node finds a node by name.
func (s *Snapshot) Node(name string) (*Node, bool) {
	slot, ok := s.read().Slot(name)
	if !ok {
		return nil, false
	}
	return s.read().Node(slot), true
}

// Nodes yields the nodes in order of name.
func (s *Snapshot) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, slot := range s.read().Cluster().Nodes() {
			if !yield(s.read().Node(slot)) {
				return
			}
		}
	}
}

// Free returns how much of a resource a node has left: zero if the node is
// overcommitted or missing. Nominated pods are not counted.
func (s *Snapshot) Free(node, resource string) int64 {
	slot, ok := s.read().Slot(node)
	if !ok || resource == ledger.Devices {
		return 0
	}
	return s.read().Resource(resource).Free(slot)
}

// Pod finds a pod by name.
func (s *Snapshot) Pod(namespace, name string) (*Pod, bool) {
	r, ok := s.read().Pod(namespace, name)
	return r.Pod, ok
}

// Pods yields the pods in order of namespace and name, which it sorts them into.
func (s *Snapshot) Pods() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, r := range slices.SortedFunc(s.read().Pods(), func(a, b ledger.StoredPod[Pod]) int {
			return cmp.Or(strings.Compare(a.Pod.Namespace, b.Pod.Namespace), strings.Compare(a.Pod.Name, b.Pod.Name))
		}) {
			if !yield(r.Pod) {
				return
			}
		}
	}
}

// Members yields the bound members of a group, in order of name.
func (s *Snapshot) Members(namespace, group string) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, r := range s.read().Tagged(ledger.Tag{Kind: ledger.Member, Namespace: namespace, Text: group}) {
			if !yield(r.Pod) {
				return
			}
		}
	}
}

// Selects reports whether a term, of a pod in the given namespace, selects pod.
func (s *Snapshot) Selects(term PodTerm, namespace string, pod *Pod) bool {
	return pod != nil && term.selects(s.read(), namespace, pod)
}

func (t *PodTerm) selects(s *store, namespace string, pod *Pod) bool {
	inScope := t.AllNamespaces || slices.Contains(t.Namespaces, pod.Namespace)
	if len(t.NamespaceSelector) > 0 {
		inScope = inScope || t.NamespaceSelector.Matches(s.Namespace(pod.Namespace))
	} else if len(t.Namespaces) == 0 {
		inScope = inScope || pod.Namespace == namespace
	}
	return inScope && t.Selector.Matches(pod.Labels)
}
