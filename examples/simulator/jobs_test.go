package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// policiesOf runs a command and returns the results in its JSON, and the workload's label.
func policiesOf[Result any](t *testing.T, args ...string) ([]Result, string) {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, run(context.Background(), append(args, "-o", "json"), &out, io.Discard))
	var decoded struct {
		Workload string
		Policies []Result
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &decoded))
	return decoded.Policies, decoded.Workload
}

func errorOf(args ...string) error { return run(context.Background(), args, io.Discard, io.Discard) }

// savedAs writes lines as a spreadsheet would, and returns the directory.
func savedAs(t *testing.T, dir, name string, lines ...string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+strings.Join(lines, "\r\n")), 0o600))
	return dir
}

// onTwoRacks returns the arguments that replay some jobs on two racks of one host.
func onTwoRacks(t *testing.T, jobs ...string) []string {
	t.Helper()
	dir := savedAs(t, t.TempDir(), "topo.csv", "PSW,ASW", "p1,s", "p2,s")
	savedAs(t, dir, "cluster04.csv", append([]string{"submission_time,duration,num_gpu"}, jobs...)...)
	return []string{"jobs", "--data", dir, "--topology", filepath.Join(dir, "topo.csv"), "--hosts", "2"}
}

// A gang waits two hours for a host, and a job of one hour could run meanwhile.
func TestJobsFiguresOfASmallTrace(t *testing.T) {
	args := onTwoRacks(t, "36000,3600,1", "0,7200,8", "0,3600,16", "0,3600,8")
	results, _ := policiesOf[jobsResult](t, append(args, "--policy", "first-fit,prefer-rack+backfill")...)
	assert.Equal(t, []jobsResult{
		{"first-fit", []jobsOutcome{{Utilisation: 25, MeanWait: 1.25, P99Wait: 3, GangWait: 2, RacksPerGang: 2}}},
		{"prefer-rack+backfill", []jobsOutcome{{Utilisation: 25, MeanWait: 0.5, P99Wait: 2, GangWait: 2, RacksPerGang: 2}}},
	}, results)
}

// Whichever seed makes only the second job urgent, the gang loses half an hour.
func TestJobsLoseTheWorkSinceTheirLastCheckpoint(t *testing.T) {
	args := onTwoRacks(t, "0,7200,16", "5400,3600,1")
	results, _ := policiesOf[jobsResult](t, append(args, "--policy", "first-fit", "--urgent", "0.5", "--seeds", "20")...)
	outcomes := map[jobsOutcome]bool{}
	for _, o := range results[0].Runs {
		outcomes[o] = true
	}
	assert.Equal(t, map[jobsOutcome]bool{
		{Utilisation: 100, MeanWait: 0.25, P99Wait: 0.5, RacksPerGang: 2}:                         true,
		{Utilisation: 100, MeanWait: 0.75, P99Wait: 1.5, GangWait: 1.5, RacksPerGang: 2, Lost: 8}: true,
	}, outcomes)
}

func TestJobsOnTheGeneratedWorkload(t *testing.T) {
	results, label := policiesOf[jobsResult](t, "jobs", "--policy", "first-fit+backfill,prefer-rack+backfill,require-rack+backfill")
	assert.Contains(t, label, "generated")
	assert.Less(t, results[1].Runs[0].RacksPerGang, results[0].Runs[0].RacksPerGang)
	assert.InDelta(t, 1, results[2].Runs[0].RacksPerGang, 0)
}

func TestJobsRefusesBadInput(t *testing.T) {
	for want, args := range map[string][]string{
		"cluster04.csv:2: num_gpu": onTwoRacks(t, "0,60,12"),
		"duration":                 onTwoRacks(t, "0,0,1"),
		"raise --hosts":            onTwoRacks(t, "0,60,24"),
		"has only 128":             {"jobs", "--hosts", "129"},
		"--hosts":                  {"jobs", "--hosts", "-1"},
		"--lookahead":              {"jobs", "--lookahead", "-1"},
		"--urgent":                 {"jobs", "--urgent", "NaN"},
		"--checkpoint":             {"jobs", "--checkpoint", "0"},
		"--policy":                 {"jobs", "--policy", "best"},
		"--topology":               {"jobs", "--topology", filepath.Join(t.TempDir(), "none.csv")},
	} {
		assert.ErrorContains(t, errorOf(args...), want)
	}
}

func TestMovesShortenTheWaitOfLargeGangsAndLoseWork(t *testing.T) {
	results, _ := policiesOf[jobsResult](t, "jobs", "--policy", "require-rack+backfill,require-rack+backfill+move")
	without, with := results[0].Runs[0], results[1].Runs[0]
	assert.Less(t, with.LargeWait, without.LargeWait)
	assert.Zero(t, without.Moves)
	assert.Positive(t, with.Moves)
	assert.Positive(t, with.Lost)
}
