package kinds

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// OwnGroup is the API group of muster's own kinds, which are in files and on no server.
const OwnGroup = "muster"

// A NodeOffer is a kind of node that can be added.
type NodeOffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Price      *float64    `json:"price"`
		Max        *int32      `json:"max"`
		Nodes      *int32      `json:"nodes"`
		OwnDomains []string    `json:"ownDomains"`
		Template   corev1.Node `json:"template"`
		Slices     []struct {
			Driver         string                  `json:"driver"`
			Devices        []resourcev1.Device     `json:"devices"`
			SharedCounters []resourcev1.CounterSet `json:"sharedCounters"`
		} `json:"slices"`
	} `json:"spec"`
}

func addOffer(l *Loader, f *object.Findings, source *NodeOffer) {
	spec := &source.Spec
	offer := capacity.Offer{
		Name: source.Name, Price: ptr.Deref(spec.Price, 0), Max: int(ptr.Deref(spec.Max, 0)), Nodes: int(ptr.Deref(spec.Nodes, 1)), OwnDomains: spec.OwnDomains,
	}
	f.Require(spec.Price != nil, "spec.price", "is missing")
	f.Require(offer.Price >= 0, "spec.price", "is negative")
	f.Require(offer.Max >= 0, "spec.max", "is negative")
	f.Require(offer.Nodes >= 1 && offer.Nodes <= capacity.MaxUnitNodes, "spec.nodes", "must be from 1 to "+strconv.Itoa(capacity.MaxUnitNodes))
	for i, key := range spec.OwnDomains {
		f.Require(key != "" && key != corev1.LabelHostname, object.Item("spec.ownDomains", i), "must be a label other than the hostname, which each node has to itself")
	}

	f.Prefix = "spec.template."
	offer.Template = convert.Node(f, &spec.Template)
	f.Require(len(offer.Template.Allocatable) > 0, "status.allocatable", "lists no resources")
	f.Require(offer.Template.Allocatable[snapshot.Pods] > 0, "status.allocatable", `lists no "pods", so the nodes would take none`)
	for i, s := range spec.Slices {
		f.Prefix = object.Item("spec.slices", i) + "."
		offer.Slices = append(offer.Slices, l.Catalog.Inventory.OfferedSlice(f, strconv.Itoa(i), resourcev1.ResourceSliceSpec{
			Driver: s.Driver, Devices: s.Devices, SharedCounters: s.SharedCounters,
		}))
	}
	if spec.Max == nil || offer.Max > 0 { // or it is sold out
		l.Offers = append(l.Offers, offer)
		l.Catalog.CountResources(offer.Template, +1)
	}
}

// boundlessNode has more of each resource of the nodes and the offers than any cluster could.
func (l *Loader) boundlessNode() snapshot.Node {
	const boundless = snapshot.Unlimited >> 4
	all := snapshot.Resources{}
	note := func(node *snapshot.Node) {
		for name := range node.Allocatable {
			all[name] = boundless
		}
	}
	for i := range l.nodes {
		note(&l.nodes[i])
	}
	for i := range l.Offers {
		note(&l.Offers[i].Template)
	}
	return snapshot.Node{Allocatable: all}
}

// priceAnnotation has the price of a node that exists.
const priceAnnotation = "muster/price"

// equipment is what a node has beside its Node object, and a new one like it would have too.
type equipment struct {
	price        string
	slices       []snapshot.Slice
	attachLimits map[string]int
}

func (l *Loader) equipmentOf(node string) *equipment {
	if l.equipment[node] == nil {
		l.equipment[node] = new(equipment)
	}
	return l.equipment[node]
}

// Price returns that of a node, if it has one.
func (l *Loader) Price(node string) (price float64, priced bool, err error) {
	text := ptr.Deref(l.equipment[node], equipment{}).price
	if text == "" {
		return 0, false, nil
	}
	if price, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || !(price >= 0) || math.IsInf(price, 0) {
		return 0, false, &snapshot.Error{
			Code: snapshot.ErrInvalid, Object: "Node " + strconv.Quote(node),
			Field: convert.AnnotationsField + priceAnnotation, Detail: strconv.Quote(text) + " is negative, or no number",
		}
	}
	return price, true, nil
}

// noteEquipment keeps an entry if it belongs to one node.
func (l *Loader) noteEquipment(entry convert.Entry) {
	switch entry := entry.(type) {
	case snapshot.Slice:
		if entry.Reach.Node != "" {
			e := l.equipmentOf(entry.Reach.Node)
			e.slices = append(e.slices, entry)
		}
	case convert.AttachLimits:
		l.equipmentOf(entry.Node).attachLimits = entry.Limits
	}
}

// passingTaints begin the keys of the taints that say how a node is faring, not what it is.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
}

// OfferLike returns an offer of nodes like one of snap.
func (l *Loader) OfferLike(snap *snapshot.Snapshot, name string) (offer capacity.Offer, err error) {
	node, ok := snap.Node(name)
	if !ok {
		return offer, &snapshot.Error{Code: snapshot.ErrInvalid, Object: "Node " + strconv.Quote(name), Detail: "does not exist"}
	}
	e := ptr.Deref(l.equipment[name], equipment{})
	offer = capacity.Offer{Name: "like-" + name, Template: *node, Slices: e.slices, AttachLimits: e.attachLimits}
	if offer.Price, _, err = l.Price(name); err != nil {
		return capacity.Offer{}, err
	}
	template := &offer.Template
	template.Name, template.UID, template.Unschedulable, template.Labels = "", "", false, maps.Clone(node.Labels)
	delete(template.Labels, corev1.LabelHostname)
	template.Taints = slices.DeleteFunc(slices.Clone(node.Taints), func(t snapshot.Taint) bool {
		return slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(t.Key, prefix) })
	})
	offer.Daemons, err = l.daemons.beside(l, snap, &offer, name)
	return offer, err
}
