package admit

import (
	"fmt"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/internal/forest"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/snapshot"
)

// open returns a request on a view of its own, from which the group's nominations are gone.
func open(snap *snapshot.Snapshot, group *gang.Prepared) (*request, error) {
	var queues *forest.Forest
	if snap != nil { // which newRequest reports
		queues = ledger.Read(snap).Forest()
	}
	r, err := newRequest(forest.NewView(queues), snap, group)
	if err == nil && r.tree.Root != nil {
		r.releaseNominees()
	}
	return r, err
}

// screen returns the options of a request that has pods to place, and whether those are all. If no
// eviction could let it start it returns none, and why.
func (r *request) screen() (options []*option, all bool, why gang.Explanation) {
	switch {
	case r.barred != "":
		return nil, true, gang.Explanation{Group: r.group.Name, Message: r.barred}
	case anyNeed(r.caps, (*need).short):
		return nil, true, explainShortages(r.group, r.shortages(r.caps))
	}
	options, all = r.options()
	if len(options) == 0 {
		why = gang.Explanation{Group: r.group.Name, Message: fmt.Sprintf("the flavors of the queue %q that its pods need have no node in common", r.group.Queue)}
	}
	return options, all, why
}

// Screen returns a group as it is confined to each combination of flavors in which quota admits
// its quorum now, in the order of its queue. If there is none it says why. It reads no node.
func Screen(snap *snapshot.Snapshot, group *gang.Prepared) (admitted []*snapshot.PodGroup, why gang.Explanation, err error) {
	r, err := open(snap, group)
	if err != nil {
		return nil, why, err
	}
	if r.tree.Root == nil {
		return []*snapshot.PodGroup{r.group}, why, nil
	}
	options, _, why := r.screen()
	var shortages []gang.QuotaShortage
	for _, o := range options {
		if anyNeed(o.needs, (*need).short) {
			shortages = append(shortages, r.shortages(o.needs)...)
			continue
		}
		confined, err := r.confined(o)
		if err != nil {
			return nil, why, err
		}
		admitted = append(admitted, confined.Group())
	}
	if len(admitted) == 0 && len(options) > 0 {
		why = explainShortages(r.group, shortages)
	}
	return admitted, why, nil
}
