package main

import (
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/kube/internal/page"
	"github.com/muster/muster/snapshot"
)

// newPage returns what some decisions do to a cluster. A command adds what else it changes.
func newPage(command string, before, after *snapshot.Snapshot, decisions []*decision) page.Change {
	p := page.Change{Title: "muster " + command, Before: before, After: after}
	for _, d := range decisions {
		p.Labels = domainKeys(p.Labels, d.group.PodGroup)
		for _, victim := range d.result.Plan.Victims {
			p.Evicted = append(p.Evicted, page.Pod{Namespace: victim.Namespace, Name: victim.Pod, From: victim.Node})
		}
		if d.moves != nil {
			drawMoves(&p, &d.moves.Plan)
		}
		for i := range d.outcomes {
			o := &d.outcomes[i]
			if o.Err != nil || o.Verdict != muster.Scheduled {
				p.Refusals = append(p.Refusals, page.Refusal{Subject: o.Namespace + "/" + o.Name, Result: resultOf(o), Reason: o.Message})
			}
			for j := range o.Bindings {
				b := &o.Bindings[j]
				p.Placed = append(p.Placed, page.Pod{Namespace: b.Namespace, Name: b.Name, To: b.Target.Name})
			}
		}
	}
	for node := range after.Nodes() {
		if _, existed := before.Node(node.Name); !existed {
			p.Added = append(p.Added, node.Name)
		}
	}
	return p
}

// maxHeadlines is the number of groups whose placements a page spells out above its drawing.
const maxHeadlines = 5

// headlines sum up some decisions.
func headlines(decisions []*decision, sum *totals) []string {
	lines := []string{sum.String() + "."}
	for _, d := range decisions {
		for i := range d.outcomes {
			o := &d.outcomes[i]
			if len(o.Bindings) > 0 && sum.Scheduled <= maxHeadlines {
				lines = append(lines, o.Namespace+"/"+o.Name+": "+o.Message+".")
			}
		}
		if d.result.Interrupted {
			lines = append(lines, d.group.Namespace+"/"+d.group.Name+": cut short by --timeout.")
		}
		if d.onNode != nil {
			for _, sentence := range d.onNode.sentences() {
				lines = append(lines, d.group.Namespace+"/"+d.group.Name+": "+sentence+".")
			}
		}
	}
	return lines
}

// printPage goes through the printer, since a page may be written to a terminal too, and
// a name must not reverse the text around it in either.
func printPage(out printer, p page.Change) error {
	var text strings.Builder
	if err := page.Write(&text, p); err != nil {
		return err
	}
	out.lines(text.String())
	return nil
}
