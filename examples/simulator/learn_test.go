package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLearningCutsRegret(t *testing.T) {
	results, label := policiesOf[learnResult](t, "learn", "--pods", "200")
	assert.Contains(t, label, "synthetic")
	standard, learned := results[0], results[2]
	assert.Less(t, learned.Regret[0], standard.Regret[0]/2)
	assert.Less(t, learned.LateRegret[0], learned.Regret[0])
	for _, r := range results {
		assert.InDelta(t, standard.Startup[0]-standard.Regret[0], r.Startup[0]-r.Regret[0], 1e-9, "all meet the same world")
	}
}

func TestLearnRefusesBadInput(t *testing.T) {
	for _, flag := range []string{"--data", "--pods", "--world"} {
		assert.ErrorContains(t, errorOf("learn", flag, "1"), flag)
	}
}
