package profile_test

import (
	"context"
	"fmt"
	"log"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

// place returns the node that one pod of 2 GPUs gets, of those with 2, 4 and 8.
func place(set *profile.Set, name string) (string, error) {
	var nodes []snapshot.Node
	for name, gpus := range map[string]int64{"small": 2, "medium": 4, "large": 8} {
		nodes = append(nodes, snapshot.Node{Name: name, Allocatable: snapshot.Resources{"gpu": gpus, snapshot.Pods: 9}})
	}
	snap, err := snapshot.New(nodes, nil)
	if err != nil {
		return "", err
	}
	group := &snapshot.PodGroup{Profile: name, Pods: []snapshot.Pod{{Name: "p", Requests: snapshot.Resources{"gpu": 2}}}}
	result, err := set.Schedule(context.Background(), snap, group)
	if err != nil {
		return "", err
	}
	return result.Plan.Bindings[0].Node, nil
}

// A favourite is a node that scores best.
type favourite struct {
	Name string `json:"node"`
}

func (f *favourite) ScoreNode(_ *snapshot.Pod, before, _ score.Node) int64 {
	if before.Node().Name == f.Name {
		return score.Scale
	}
	return 0
}

func withFavourite() *profile.Set {
	return profile.New(muster.Options{}, map[string]profile.Factory{
		"favourite": func(settings func(any) error) (profile.Policy, error) {
			f := new(favourite)
			return profile.Policy{Node: f}, settings(f)
		},
	})
}

func Example() {
	set := withFavourite()
	err := set.Load([]byte(`{"version": 1, "profiles": [
		{"name": "serving", "scorers": [{"name": "spread"}]},
		{"name": "keen", "scorers": [{"name": "pack"}, {"name": "favourite", "settings": {"node": "medium"}}]},
		{"name": "mild", "scorers": [{"name": "pack", "weight": 3}, {"name": "favourite", "settings": {"node": "medium"}}]}
	]}`))
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"default", "serving", "keen", "mild", "other"} {
		fmt.Println(place(set, name))
	}
	// Output:
	// small <nil>
	// large <nil>
	// medium <nil>
	// small <nil>
	//  profile "other": is not among those loaded
}

func TestAWeightOfZeroSwitchesAScorerOff(t *testing.T) {
	set := new(profile.Set)
	require.NoError(t, set.Load([]byte(`{"version": 1, "profiles": [{"name": "default", "scorers": [{"name": "spread", "weight": 0}]}]}`)))
	node, err := place(set, "")
	require.NoError(t, err)
	assert.Equal(t, "small", node)
}

func TestATermWithoutAWeightCountsOnce(t *testing.T) {
	node, err := place(profile.New(muster.Options{Gang: gang.Options{NodeScorer: score.Sum{{Node: &favourite{"medium"}}}}}, nil), "")
	require.NoError(t, err)
	assert.Equal(t, "medium", node)
}

func TestABadConfigurationChangesNothing(t *testing.T) {
	set := withFavourite()
	require.NoError(t, set.Load([]byte("\ufeff"+`{"version": 1, "profiles": [{"name": "default", "scorers": [{"name": "pack", "weight": -1}]}]}`+"\r\n")))
	for config, want := range map[string]string{
		``:                                 "cannot be read as JSON",
		`{"profiles": []}`:                 "version: is 0, and must be 1",
		`{"version": 2, "new": 1}`:         "version: is 2",
		`{"version": 1} {}`:                "more after",
		`{"version": 1, "profile": []}`:    `unknown field "profile"`,
		`{"version": 1, "profiles": [{}]}`: "profiles[0].name",
		`{"version": 1, "profiles": [{"name": "a"}, {"name": "a"}]}`:                                       "profiles[1].name",
		`{"version": 1, "profiles": [{"name": "a", "scorers": [{"name": "pak"}]}]}`:                        `profile "a": scorers[0]: "pak" is not one of`,
		`{"version": 1, "profiles": [{"name": "a", "scorers": [{"name": "pack", "settings": {"x": 1}}]}]}`: `unknown field "x"`,
	} {
		err := set.Load([]byte(config))
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.ErrorContains(t, err, want)
		node, err := place(set, "")
		require.NoError(t, err)
		assert.Equal(t, "large", node)
	}
}

func TestOptionsOverrideTheBase(t *testing.T) {
	set := profile.New(muster.Options{NoPreempt: true}, nil)
	require.NoError(t, set.Load([]byte(`{"version": 1, "profiles": [{"name": "pushy", "noPreempt": false, "budget": 7, "enforced": ["x"]}]}`)))
	snap, err := snapshot.New([]snapshot.Node{{Name: "n", Allocatable: snapshot.Resources{snapshot.Pods: 1}}}, []snapshot.Pod{{Name: "old", Node: "n"}})
	require.NoError(t, err)
	for name, want := range map[string]muster.Verdict{"": muster.Unschedulable, "pushy": muster.Scheduled} {
		result, err := set.Schedule(context.Background(), snap, &snapshot.PodGroup{Profile: name, Priority: 1, Pods: []snapshot.Pod{{Name: "new"}}})
		require.NoError(t, err)
		assert.Equal(t, want, result.Verdict)
	}

	pod := snapshot.Pod{Name: "new", Constraints: &snapshot.Constraints{Unsupported: []string{"x"}}}
	result, err := set.Schedule(context.Background(), snap, &snapshot.PodGroup{Profile: "pushy", Pods: []snapshot.Pod{pod}})
	require.NoError(t, err)
	assert.Equal(t, []string{"x"}, result.Enforced)
}

func TestReplacingWhileRunning(t *testing.T) {
	set := profile.New(muster.Options{}, nil)
	var wg sync.WaitGroup
	for _, scorer := range []string{"pack", "spread", "pack", "spread"} {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 50 {
				assert.NoError(t, set.Load(fmt.Appendf(nil, `{"version": 1, "profiles": [{"name": "p", "scorers": [{"name": %q}]}]}`, scorer)))
				node, err := place(set, "p")
				assert.NoError(t, err)
				assert.Contains(t, []string{"small", "large"}, node)
			}
		}()
	}
	wg.Wait()
}
