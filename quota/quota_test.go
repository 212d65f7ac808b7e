package quota_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/quota"
	"github.com/muster/muster/snapshot"
)

func TestAdmitGivesTheFlavorsThatHaveQuota(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		t.Helper()
		group := w.group()
		admission, err := quota.Admit(w.snapshot(t), group)
		require.NoError(t, err)
		var want, got []string
		for i, f := range w.flavors {
			if len(brute{w, group, &w.flavors[i]}.short(0)) == 0 {
				want = append(want, f.Name)
			}
		}
		for _, confined := range admission.Groups {
			got = append(got, confined.Replicas[0].Template.Constraints.NodeSelector["pool"])
		}
		require.Equal(t, want, got)
		require.Equal(t, len(want) == 0, len(admission.Explanation.Quotas) > 0)
	})
}

func TestTurnsGoByShareAndKeepStrictOrder(t *testing.T) {
	snap := lab(t, 2, snapshot.Queue{FairShare: snapshot.FairShareEither, Flavors: gpus(6)}, snapshot.Queue{Name: "a", Strict: true}, snapshot.Queue{Name: "b"})
	groups := []*snapshot.PodGroup{job("a0", "a", 1, 2), job("a1", "a", 1, 4), job("a2", "a", 1, 1), job("b0", "b", 1, 1), job("b1", "b", 1, 2), job("free", "", 1, 1)}
	var turns []string
	for turn := range quota.Turns(snap, groups) {
		group := groups[turn.Index]
		if turn.Blocked != nil {
			turns = append(turns, group.Name+" blocked")
			continue
		}
		result := schedule(t, snap, group)
		carryOut(t, snap, result.Plan)
		turns = append(turns, fmt.Sprint(group.Name, " ", result.Verdict))
	}
	assert.Equal(t, []string{"free Scheduled", "b0 Scheduled", "a0 Scheduled", "b1 Scheduled", "a1 Waiting", "a2 blocked"}, turns)
}

func TestAShortageIsData(t *testing.T) {
	snap := lab(t, 2, snapshot.Queue{Flavors: gpus(1)}, snapshot.Queue{Name: "a", Flavors: gpus(2)})
	result := schedule(t, snap, job("wide", "a", 2, 2))
	assert.Equal(t, muster.Waiting, result.Verdict)
	assert.Equal(t, []gang.QuotaShortage{{Queue: "a", LimitedBy: "lab", Resource: gpu, Need: 4, Available: 3}}, result.Explanation.Quotas)
}

// Each case spoils, in the cluster, what let the owner take a pod back.
func TestVerifyHoldsVictimsToTheQueues(t *testing.T) {
	owner := snapshot.Queue{Name: "owner", Parent: "lab", Flavors: gpus(4), Evicts: snapshot.EvictionPolicy{Borrowers: snapshot.EvictAny}}
	with := func(q snapshot.Quota) []snapshot.FlavorQuota {
		return []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{gpu: q}}}
	}
	for want, changed := range map[string]snapshot.Queue{
		"does not borrow that much":  {Name: "guest", Parent: "lab", Flavors: gpus(4)},
		"is protected":               {Name: "guest", Parent: "lab", Flavors: gpus(0), Protected: true},
		"would fall below its floor": {Name: "guest", Parent: "lab", Flavors: with(snapshot.Quota{Floor: 1})},
		"in one tree":                {Name: "guest", Flavors: gpus(0)},
		"does not allow it":          {Name: "owner", Parent: "lab", Flavors: gpus(4)},
		"has too little gpu":         {Name: "owner", Parent: "lab", Flavors: gpus(3), Evicts: owner.Evicts},
		"is on hold":                 {Name: "lab", Suspended: true},
		"has queues below it":        {Name: "child", Parent: "owner"},
	} {
		snap := lab(t, 1, snapshot.Queue{}, owner, snapshot.Queue{Name: "guest"})
		carryOut(t, snap, schedule(t, snap, job("borrows", "guest", 1, 4)).Plan)
		plan := schedule(t, snap, job("back", "owner", 1, 4)).Plan
		require.Len(t, plan.Victims, 1)
		require.NoError(t, snap.SetQueue(changed))
		err := snap.Verify(plan)
		require.ErrorIs(t, err, snapshot.ErrConflict, want)
		assert.ErrorContains(t, err, want)
	}
}

func TestAQueueThatCannotBeUsedIsRefused(t *testing.T) {
	snap := lab(t, 0, snapshot.Queue{}, snapshot.Queue{Name: "a"})
	for want, queue := range map[string]snapshot.Queue{
		"Name: is empty":          {},
		"leads back to the queue": {Name: "lab", Parent: "a"},
		"Weight":                  {Name: "q", Weight: ptr(-1.0)},
		"Evicts.Own":              {Name: "q", Evicts: snapshot.EvictionPolicy{Own: snapshot.EvictAny}},
		"is listed twice":         {Name: "q", Flavors: append(gpus(1), gpus(2)...)},
		"Borrow: is negative":     {Name: "q", Flavors: []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{gpu: {Borrow: ptr(int64(-1))}}}}},
	} {
		err := snap.SetQueue(queue)
		require.ErrorIs(t, err, snapshot.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
}
