package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTeams(t *testing.T) {
	results, _ := policiesOf[teamsResult](t, "teams")
	require.Len(t, results, 3)
	fixed, borrow, fair := results[0].Runs[0], results[1].Runs[0], results[2].Runs[0]
	for _, o := range []teamsOutcome{fixed, borrow, fair} {
		var shares float64
		for _, team := range o.Teams {
			shares += team.Share
		}
		assert.InDelta(t, 100, shares, 1e-6)
	}
	for _, team := range fixed.Teams {
		for _, gpus := range team.DailyGPUs {
			assert.LessOrEqual(t, gpus, 32.001, "a team keeps to its quota")
		}
	}
	assert.Less(t, borrow.MeanWait, fixed.MeanWait)
	assert.Zero(t, fixed.Lost+borrow.Lost)
	assert.Positive(t, fair.Lost)
}

func TestALongMinimumRunLosesLess(t *testing.T) {
	hasty, _ := policiesOf[teamsResult](t, "teams")
	patient, _ := policiesOf[teamsResult](t, "teams", "--min-run", "24h")
	assert.Less(t, patient[2].Runs[0].Lost, hasty[2].Runs[0].Lost)
}

func TestTeamsRefusesAQuotaBelowAJob(t *testing.T) {
	require.ErrorContains(t, errorOf("teams", "--teams", "8"), "a job has 32 GPUs and a team only 16")
	assert.ErrorContains(t, errorOf("teams", "--teams", "1"), "--teams is 1")
}
