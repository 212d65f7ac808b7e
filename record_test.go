package muster_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/tiny"
	"github.com/muster/muster/snapshot"
)

func TestARecordReplaysItsDecision(t *testing.T) {
	for _, kind := range tiny.Kinds() {
		for seed := range uint64(12) {
			c := tiny.Decode(tiny.Seeded(kind.Features|tiny.Victims, seed))
			snap, err := c.Snapshot()
			require.NoError(t, err)
			snap.SetNamespace("team", map[string]string{"tier": "gold"})
			want, wantErr := muster.New(muster.Options{}).Schedule(context.Background(), snap, c.Group)
			data, err := snapshot.Record{Snapshot: snap, Group: c.Group, Plan: &want.Plan}.Save()
			require.NoError(t, err)

			loaded, err := snapshot.LoadRecord(data)
			require.NoError(t, err)
			require.NoError(t, loaded.Snapshot.Verify(*loaded.Plan))
			got, gotErr := muster.New(muster.Options{}).Schedule(context.Background(), loaded.Snapshot, loaded.Group)
			require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(gotErr))
			require.Equal(t, want.Explanation, got.Explanation)
			loaded.Plan = &got.Plan
			again, err := loaded.Save()
			require.NoError(t, err)
			require.Equal(t, string(data), string(again))
		}
	}
}

// The file was written by the first version of the format, and must always open.
func TestARecordOfTheFirstVersionOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/record-v1.json")
	require.NoError(t, err)
	r, err := snapshot.LoadRecord(data)
	require.NoError(t, err)
	result, err := muster.New(muster.Options{}).Schedule(context.Background(), r.Snapshot, r.Group)
	require.NoError(t, err)
	assert.Equal(t, r.Plan.Victims, result.Plan.Victims)
	assert.Equal(t, r.Plan.Claims, result.Plan.Claims)
	assert.Equal(t, []snapshot.Usage{{Flavor: "fast", Resource: "cpu", Used: 4000, Total: 0, Available: 0}}, r.Snapshot.QueueUsage("guest"))
}

func TestABadRecordNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		``:                        "record: is not a JSON object: EOF",
		`{"Version": 1} {}`:       "record: is followed by more text",
		`{"Group": {}}`:           "record: Version: is missing",
		`{"Version": 2}`:          "record: Version: is 2, and this release reads up to 1",
		`{"Version": 1, "x": {}}`: "record: x: is unknown, and may be of a later release",
		`{"Version": 1, "Group": {"Pods": [{"Priority": "high"}]}}`:     "record: Group.Pods[0].Priority: is not a valid int32",
		`{"Version": 1, "Snapshot": {"Classes": [{"Selectors": [7]}]}}`: "record: Snapshot.Classes[0].Selectors[0]: names nothing that was saved",
		`{"Version": 1, "Snapshot": {"Queues": [null]}}`:                `queue "": Name: is empty`,
	} {
		_, err := snapshot.LoadRecord([]byte(text))
		require.EqualError(t, err, want, text)
	}
	cycle := &snapshot.PodGroup{}
	cycle.Subgroups = append(cycle.Subgroups, cycle)
	for _, group := range []*snapshot.PodGroup{cycle, {Name: "\xff"}} {
		_, err := snapshot.Record{Group: group}.Save()
		assert.ErrorIs(t, err, snapshot.ErrInvalid)
	}
}
