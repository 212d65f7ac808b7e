package main

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/kube/internal/natural"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// printText prints each group's verdict, its pods by domain and node, and then the totals.
func printText(out printer, snap *snapshot.Snapshot, decisions []*decision, queues []queueReport, sum *totals, opts *options) {
	if sum.Groups+sum.Skipped == 0 {
		printQueues(out, queues)
		out.linef("Nothing to schedule: the input has no pending pod.")
		return
	}
	for _, d := range decisions {
		keys := domainKeys(nil, d.group.PodGroup)
		for i := range d.outcomes {
			o := &d.outcomes[i]
			out.linef("%s/%s: %s: %s", o.Namespace, o.Name, resultOf(o), o.Message)
			printBindings(out, snap, keys, o.Bindings)
			printClaims(out, o.Claims)
			printVolumes(out, o.Volumes)
			if i == len(d.outcomes)-1 { // the leaves of a composite share their victims
				printEvictions(out, &d.result, opts)
				printRoomMade(out, d.moves)
			}
			if c := o.Condition; c != nil {
				out.linef("  condition %s=%s (%s)", c.Type, c.Status, c.Reason)
			}
		}
		if d.onNode != nil {
			for _, sentence := range d.onNode.sentences() {
				out.linef("  %s", sentence)
			}
		}
		if enforced := d.result.Enforced; len(enforced) > 0 {
			out.linef("  taken as met: %s", strings.Join(enforced, ", "))
		}
		if d.result.Interrupted {
			out.linef("  cut short by --timeout")
		}
		if opts.timing {
			out.linef("  prepared in %v, decided in %v", d.preparing, d.deciding)
		}
	}
	printQueues(out, queues)
	out.linef("Summary: %s", sum)
}

// domainKeys appends the node labels that the topologies of a tree read, widest
// first. The hostname is left out, since each node has a line of its own.
func domainKeys(keys []string, g *snapshot.PodGroup) []string {
	own := append(slices.Clone(g.Topology.Levels), g.Topology.Required, g.Topology.Preferred)
	for _, segment := range g.Topology.Segments {
		own = append(own, segment.Key)
	}
	for _, key := range own {
		if key != "" && key != corev1.LabelHostname && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	for _, sub := range g.Subgroups {
		keys = domainKeys(keys, sub)
	}
	return keys
}

func printBindings(out printer, snap *snapshot.Snapshot, keys []string, bindings []corev1.Binding) {
	podsOn := map[string][]string{}
	for i := range bindings {
		node := bindings[i].Target.Name
		podsOn[node] = append(podsOn[node], bindings[i].Name)
	}
	nodesIn, width := map[string][]string{}, 0
	for _, node := range slices.SortedFunc(maps.Keys(podsOn), natural.Compare) {
		domain := domainOf(snap, node, keys).String()
		nodesIn[domain], width = append(nodesIn[domain], node), max(width, len(node))
	}
	for _, domain := range slices.SortedFunc(maps.Keys(nodesIn), natural.Compare) {
		indent := "  "
		if len(keys) > 0 {
			out.linef("  %s", domain)
			indent = "    "
		}
		for _, node := range nodesIn[domain] {
			slices.SortFunc(podsOn[node], natural.Compare)
			out.linef("%s%-*s  %s", indent, width, node, strings.Join(podsOn[node], " "))
		}
	}
}

func domainOf(snap *snapshot.Snapshot, name string, keys []string) (path topology.Path) {
	node, _ := snap.Node(name) // the plan has been applied, so the node exists
	for _, key := range keys {
		if value, labelled := node.Labels[key]; labelled {
			path = append(path, topology.Label{Key: key, Value: value})
		}
	}
	return path
}
