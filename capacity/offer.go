package capacity

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/snapshot"
)

// An Offer is a kind of node that can be added, in units.
//
// Units and their nodes count from 0. A new node's name and its label kubernetes.io/hostname are
// "<offer>-<unit>-<index>".
type Offer struct {
	// Name is unique among the offers.
	Name string
	// Price is that of one unit, in any currency and period. Prices are reckoned in decimals, to
	// twelve digits of the highest.
	Price float64
	// Max is the most units that can be had. Zero is no limit.
	Max int
	// Nodes is how many make a unit, up to MaxUnitNodes. Zero is one.
	Nodes int
	// OwnDomains are node labels of which each unit is a new domain, named "<offer>-<unit>". To
	// add nodes to a domain that exists, name it in the template's labels instead.
	OwnDomains []string

	// Template is each new node, but for its Name and UID. It must have room for [snapshot.Pods].
	Template snapshot.Node
	// Daemons run on each new node from the start, as "<name>-<node>", and take their room.
	Daemons []snapshot.Pod
	// Slices are the devices of each new node, which only that node reaches. The node's name
	// is put before the Name and the Pool of each.
	Slices []snapshot.Slice
	// AttachLimits are those of [snapshot.Snapshot.SetAttachLimits] for each new node.
	AttachLimits map[string]int
}

// MaxUnitNodes is the most nodes that one unit may have.
const MaxUnitNodes = 4096

const hostname = "kubernetes.io/hostname"

func (o *Offer) nodes() int { return max(o.Nodes, 1) }

func (o *Offer) unitName(unit int) string { return o.Name + "-" + strconv.Itoa(unit) }

func (o *Offer) nodeName(unit, index int) string { return o.unitName(unit) + "-" + strconv.Itoa(index) }

// owns reports whether each unit, or each node, is a new domain of some keys.
func (o *Offer) owns(keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return key == hostname || slices.Contains(o.OwnDomains, key) })
}

func (o *Offer) invalid(field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: fmt.Sprintf("offer %q", o.Name), Field: field, Detail: fmt.Sprintf(format, args...)}
}

func (o *Offer) validate() error {
	switch {
	case o.Name == "":
		return o.invalid("Name", "is empty")
	case !(o.Price >= 0) || math.IsInf(o.Price, 0):
		return o.invalid("Price", "%v is negative, or no amount", o.Price)
	case o.Max < 0:
		return o.invalid("Max", "is negative")
	case o.Nodes < 0 || o.Nodes > MaxUnitNodes:
		return o.invalid("Nodes", "must be from 0 to %d", MaxUnitNodes)
	case slices.Contains(o.OwnDomains, "") || slices.Contains(o.OwnDomains, hostname):
		return o.invalid("OwnDomains", "has an empty label, or that of the hostname")
	case o.Template.Allocatable[snapshot.Pods] <= 0:
		return o.invalid("Template.Allocatable", "has no %q, so its nodes would take none", snapshot.Pods)
	}
	return nil
}

// addUnit adds the nodes of one unit to a snapshot.
func (o *Offer) addUnit(snap *snapshot.Snapshot, unit int) error {
	for index := range o.nodes() {
		if err := o.addNode(snap, unit, index); err != nil {
			return err
		}
	}
	return nil
}

func (o *Offer) addNode(snap *snapshot.Snapshot, unit, index int) error {
	node := o.Template
	node.Name, node.UID, node.Labels = o.nodeName(unit, index), "", make(map[string]string, len(node.Labels)+len(o.OwnDomains)+1)
	if _, taken := snap.Node(node.Name); taken {
		return &snapshot.Error{Code: snapshot.ErrConflict, Object: fmt.Sprintf("node %q", node.Name), Detail: "is to be added, and exists"}
	}
	maps.Copy(node.Labels, o.Template.Labels)
	for _, key := range o.OwnDomains {
		node.Labels[key] = o.unitName(unit)
	}
	node.Labels[hostname] = node.Name
	err := snap.SetNode(node)
	for _, pod := range o.Daemons {
		pod.Name, pod.UID, pod.Node = pod.Name+"-"+node.Name, "", node.Name
		err = cmp.Or(err, snap.SetPod(pod))
	}
	for _, slice := range o.Slices {
		slice.Name, slice.Pool = node.Name+"-"+slice.Name, strings.TrimSuffix(node.Name+"-"+slice.Pool, "-")
		slice.Reach = snapshot.Reach{Node: node.Name}
		err = cmp.Or(err, snap.SetSlice(slice))
	}
	if o.AttachLimits != nil {
		err = cmp.Or(err, snap.SetAttachLimits(node.Name, o.AttachLimits))
	}
	if err != nil {
		return o.invalid("", "%v", err)
	}
	return nil
}
