package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

// daemons says which pods a new node would run from the start.
type daemons struct {
	sets []*object.Object
	// pods has the names of those that each DaemonSet has made, be it in the input or not.
	pods map[object.Ref][]string
}

func (d *daemons) note(o *object.Object, k *Kind) {
	if _, isSet := o.Value.(*appsv1.DaemonSet); isSet && o.Value.GetDeletionTimestamp() == nil {
		d.sets = append(d.sets, o)
	}
	if by := metav1.GetControllerOfNoCopy(o.Value); by != nil && by.Kind == "DaemonSet" && k.Stage == PodStage {
		if d.pods == nil {
			d.pods = map[object.Ref][]string{}
		}
		set := object.PodRef(o.Value.GetNamespace(), by.Name)
		d.pods[set] = append(d.pods[set], o.Value.GetName())
	}
}

// addDaemons gives each offer the pods of the DaemonSets that select its nodes.
//
// A DaemonSet that is not in the input is judged by one of its pods. That has its node selector and
// tolerations but no longer its node affinity, so it may be counted where it would not run.
func (l *Loader) addDaemons(snap *snapshot.Snapshot) error {
	if len(l.Offers) == 0 {
		return nil
	}
	pods, err := l.daemons.templates(l)
	for _, set := range slices.SortedFunc(maps.Keys(l.daemons.pods), object.Ref.Compare) {
		if slices.ContainsFunc(pods, func(p snapshot.Pod) bool { return object.PodRef(p.Namespace, p.Name) == set }) {
			continue
		}
		for _, name := range l.daemons.pods[set] {
			if pod, ok := snap.Pod(set.Namespace, name); ok && pod.Node != "" && !pod.Terminating {
				pods = append(pods, asDaemon(*pod, set.Name))
				break
			}
		}
	}
	for i := range l.Offers {
		l.Offers[i].Daemons = selecting(pods, &l.Offers[i])
		l.warnOfKubeletLabels(pods, &l.Offers[i])
	}
	return err
}

// warnOfKubeletLabels names a DaemonSet that an offer escapes only for want of a label which every real node has.
func (l *Loader) warnOfKubeletLabels(daemons []snapshot.Pod, offer *capacity.Offer) {
	for _, label := range []string{corev1.LabelOSStable, corev1.LabelArchStable} {
		i := slices.IndexFunc(daemons, func(pod snapshot.Pod) bool {
			return pod.Constraints != nil && pod.Constraints.NodeSelector[label] != ""
		})
		if i >= 0 && offer.Template.Labels[label] == "" {
			l.Warn(fmt.Errorf("NodeOffer %q: its template lacks the label %s, so no room is left for the DaemonSet %q, which selects by it", offer.Name, label, daemons[i].Name))
		}
	}
}

// beside returns the daemons of an offer that is like a node: those of the DaemonSets that select it,
// and any other that the node runs, static pods included.
func (d *daemons) beside(l *Loader, snap *snapshot.Snapshot, offer *capacity.Offer, node string) ([]snapshot.Pod, error) {
	templates, err := d.templates(l)
	pods := selecting(templates, offer)
	for pod := range snap.Pods() {
		if pod.Node != node || !pod.Permanent || pod.Terminating {
			continue
		}
		if !slices.ContainsFunc(templates, func(t snapshot.Pod) bool {
			return t.Namespace == pod.Namespace && slices.Contains(d.pods[object.PodRef(t.Namespace, t.Name)], pod.Name)
		}) {
			pods = append(pods, asDaemon(*pod, pod.Name))
		}
	}
	return pods, err
}

// templates returns a pod for each DaemonSet, under its name.
func (d *daemons) templates(l *Loader) (pods []snapshot.Pod, err error) {
	for _, o := range d.sets {
		set, _ := o.Value.(*appsv1.DaemonSet)
		if set.Spec.Template.Spec.NodeName != "" {
			continue
		}
		pod := (&group.Replicas{Template: &set.Spec.Template}).Pod(o, 0)
		addDaemonTolerations(&pod.Spec)
		pod.Name, pod.Spec.NodeName = set.Name, "new" // it is converted as one that runs
		f := &object.Findings{Source: o, Prefix: "spec.template."}
		daemon := convert.Pod(f, l.Catalog, pod, convert.PodOptions{Expected: true})
		daemon.Claims = nil
		pods, err = append(pods, daemon), cmp.Or(err, f.Err)
	}
	return pods, err
}

// asDaemon returns a running pod without what ties it to its node.
func asDaemon(pod snapshot.Pod, name string) snapshot.Pod {
	daemon := snapshot.Pod{
		Namespace: pod.Namespace, Name: name, Labels: pod.Labels, Priority: pod.Priority, Requests: pod.Requests, Draws: pod.Draws,
		NeverEvicted: true, Permanent: true,
	}
	if c := pod.Constraints; c != nil {
		daemon.Constraints = &snapshot.Constraints{NodeSelector: c.NodeSelector, Tolerations: c.Tolerations, HostPorts: c.HostPorts, AntiAffinity: c.AntiAffinity}
		for _, term := range c.NodeAffinity {
			if len(term.Labels) > 0 {
				daemon.Constraints.NodeAffinity = append(daemon.Constraints.NodeAffinity, snapshot.NodeTerm{Labels: term.Labels})
			}
		}
	}
	return daemon
}

// selecting returns the daemons that would start on the nodes of an offer.
func selecting(daemons []snapshot.Pod, offer *capacity.Offer) (selected []snapshot.Pod) {
	node := offer.Template
	node.Name, node.Labels = offer.Name+"-0-0", map[string]string{}
	maps.Copy(node.Labels, offer.Template.Labels)
	node.Labels[corev1.LabelHostname] = node.Name
	for _, key := range offer.OwnDomains {
		node.Labels[key] = offer.Name + "-0"
	}
	for _, pod := range daemons {
		if selects, starts := daemonOn(pod.Constraints, &node); selects && starts {
			selected = append(selected, pod)
		}
	}
	return selected
}
