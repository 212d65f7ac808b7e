package snapshot

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
)

// indexer tells the ledger how to file a pod, and which pods its terms count.
type indexer struct{}

type term = ledger.Term[Node, Pod]

func (indexer) Meta(p *Pod) ledger.Meta {
	return ledger.Meta{Namespace: p.Namespace, Name: p.Name, Labels: p.Labels}
}

func (indexer) Record(p *Pod) ledger.PodRecord {
	r := ledger.PodRecord{Node: p.Node, NominatedNode: p.NominatedNode, Priority: p.Priority, Requests: p.Requests, Draws: p.Draws}
	if charge := p.Charge; charge != nil && (p.Node != "" || p.NominatedNode != "" && !p.Terminating) {
		r.Flavors, r.Caps = charge.Flavors, charge.Caps
		if !p.Terminating {
			r.Queue = charge.Queue
		}
	}
	if p.Node == "" {
		if p.NominatedNode != "" && !p.Terminating {
			r.Tags[ledger.Nominated] = ledger.Yes
		}
		return r
	}
	r.Tags[ledger.Member] = p.Group
	if p.Terminating {
		r.Tags[ledger.Terminating] = ledger.Yes
	} else {
		r.Tags[ledger.EvictionUnit], r.Tags[ledger.Charged] = p.EvictedWith, r.Queue
	}
	c := p.Constraints
	if c == nil {
		return r
	}
	for _, port := range c.HostPorts {
		r.MoreTags = append(r.MoreTags, port.tag())
	}
	for _, claim := range c.ExclusiveVolumes {
		r.MoreTags = append(r.MoreTags, ledger.Tag{Kind: ledger.ExclusiveVolume, Text: claim})
	}
	for id := range p.Attaches() {
		r.MoreTags = append(r.MoreTags, ledger.VolumeTag(id.Driver, id.Handle))
	}
	r.Terms[ledger.AntiAffinity], r.Terms[ledger.Affinity] = len(c.AntiAffinity), len(c.Affinity)
	r.Terms[ledger.Preference], r.Terms[ledger.Spread] = len(c.PreferredPods), len(c.Spread)
	return r
}

func (p HostPort) tag() ledger.Tag {
	return ledger.Tag{Kind: ledger.HostPort, Text: strconv.Itoa(int(p.Port))}
}

// Term refers to the pod's constraints and not to the pod, which the term may outlive.
func (indexer) Term(p *Pod, kind ledger.TermKind, i int) term {
	c := p.Constraints
	id := fingerprint.AppendString(append(make([]byte, 0, 128), byte(kind)), p.Namespace)
	var t term
	switch kind {
	case ledger.AntiAffinity:
		t, id = selectingAll(p.Namespace, c.AntiAffinity[i:i+1], 0), fingerprint.Append(id, &c.AntiAffinity[i])
		t.Broad = c.AntiAffinity[i].Selector.takesAllOtherValues()
	case ledger.Affinity:
		t, id = selectingAll(p.Namespace, c.Affinity, i), fingerprint.Append(id, &c.Affinity)
	case ledger.Preference:
		preference := &c.PreferredPods[i]
		t, id = selectingAll(p.Namespace, []PodTerm{preference.Term}, 0), fingerprint.Append(id, preference)
		t.Weight = preference.Weight
	default:
		t, id = c.spreading(p.Namespace, i), c.appendSpreadNodes(fingerprint.Append(id, &c.Spread[i].Selector), i)
	}
	t.ID, t.Kind, t.Namespace = string(fingerprint.AppendString(id, t.Key)), kind, p.Namespace
	return t
}

// selectingAll counts the pods that all of some terms select, by the key of one of them.
func selectingAll(namespace string, terms []PodTerm, i int) term {
	t := term{Key: terms[i].TopologyKey, Query: terms[i].query(namespace), OtherKeys: terms[i].Selector.otherKeys()}
	t.Selects = func(s *store, pod *Pod, _ *Node) bool {
		for k := range terms {
			if !terms[k].selects(s, namespace, pod) {
				return false
			}
		}
		return true
	}
	return t
}

func (t *PodTerm) query(namespace string) ledger.Query {
	q := ledger.Query{Namespaces: t.Namespaces, Labels: t.Selector.required()}
	switch {
	case t.AllNamespaces || len(t.NamespaceSelector) > 0:
		q.Namespaces = nil
	case len(t.Namespaces) == 0:
		q.Namespaces = []string{namespace}
	}
	return q
}

// required returns the labels that all have which s matches.
func (s Selector) required() (labels []ledger.LabelIn) {
	for _, r := range s {
		if r.Operator == In || r.Operator == Exists {
			labels = append(labels, ledger.LabelIn{Key: r.Key, Values: r.Values})
		}
	}
	return labels
}

// otherKeys returns the keys of the requirements that are not among the required labels.
func (s Selector) otherKeys() (keys []string) {
	for _, r := range s {
		if r.Operator != In && r.Operator != Exists {
			keys = append(keys, r.Key)
		}
	}
	return keys
}

// takesAllOtherValues reports whether s asks for a label with any value but some.
func (s Selector) takesAllOtherValues() bool {
	return slices.ContainsFunc(s, func(not Requirement) bool {
		return not.Operator == NotIn && slices.ContainsFunc(s, func(r Requirement) bool { return r.Operator == Exists && r.Key == not.Key })
	})
}

// spreading counts the pods that spread i counts.
func (c *Constraints) spreading(namespace string, i int) term {
	s := &c.Spread[i]
	return term{
		Key:   s.TopologyKey,
		Query: ledger.Query{Namespaces: []string{namespace}, Labels: s.Selector.required()},
		Selects: func(_ *store, pod *Pod, node *Node) bool {
			return pod.Namespace == namespace && !pod.Terminating && s.Selector.Matches(pod.Labels) && c.spreadsOver(i, node)
		},
	}
}

// spreadsOver reports whether spread i counts a node. That takes the keys of all the
// spreads that are as hard, or as soft.
func (c *Constraints) spreadsOver(i int, node *Node) bool {
	s := &c.Spread[i]
	for k := range c.Spread {
		if _, ok := node.Labels[c.Spread[k].TopologyKey]; !ok && c.Spread[k].Soft == s.Soft {
			return false
		}
	}
	if s.HonorTaints {
		if _, tainted := c.untolerated(node.Taints); tainted {
			return false
		}
	}
	return s.IgnoreNodeAffinity || c.selectsNode(node)
}

// appendSpreadNodes appends a key for all that spreadsOver reads of c.
func (c *Constraints) appendSpreadNodes(key []byte, i int) []byte {
	s := &c.Spread[i]
	for k := range c.Spread {
		if c.Spread[k].Soft == s.Soft {
			key = fingerprint.AppendString(key, c.Spread[k].TopologyKey)
		}
	}
	key = fingerprint.AppendString(key, "") // which no topology key is
	key = fingerprint.AppendBool(fingerprint.AppendBool(key, s.HonorTaints), s.IgnoreNodeAffinity)
	if s.HonorTaints {
		key = fingerprint.Append(key, &c.Tolerations)
	}
	if !s.IgnoreNodeAffinity {
		key = fingerprint.Append(fingerprint.Append(key, &c.NodeSelector), &c.NodeAffinity)
	}
	return key
}
