package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/chart"
	"github.com/muster/muster/profile"
)

// The loads at which the allocation is reported, in per cent of the cluster's GPUs.
// Pods arrive until finalLoad.
const fullLoad, finalLoad = 100, 130

// An openbResult is one policy's entry in the JSON output. Its maps are by load, and
// in per cent.
type openbResult struct {
	Workload   string             `json:"workload"`
	Policy     string             `json:"policy"`
	Seeds      []int64            `json:"seeds"`
	Allocation map[string]float64 `json:"allocation"`
	Spread     map[string]float64 `json:"spread"`
}

// setupOpenb compares policies by how much of a cluster's GPU capacity they manage
// to give out, by the protocol of Weng and others, "Beware of Fragmentation".
func setupOpenb(flags *flag.FlagSet) runner {
	pods := flags.String("pods", "default", "with --data, replay openb_pod_list_`NAME`.csv")
	policies := flags.String("policy", "best-fit,fragmentation", "comma-separated `names` of the policies to compare; pack and spread are others")
	return func(ctx context.Context, s *settings) (*report, error) {
		trace, err := loadGPUTrace(s.data, *pods)
		if err != nil {
			return nil, err
		}
		return compareOnGPUs(ctx, s, trace, strings.Split(*policies, ","))
	}
}

func compareOnGPUs(ctx context.Context, s *settings, trace *gpuTrace, policies []string) (*report, error) {
	// All are made first, so that a misspelt name does not wait for the other runs.
	schedulers := make([]*profile.Set, len(policies))
	for i := range policies {
		var err error
		policies[i] = strings.TrimSpace(policies[i])
		schedulers[i], err = gpuScheduler(policies[i], trace)
		if err != nil {
			return nil, fmt.Errorf("--policy: %w", err)
		}
	}
	r := newOpenbReport(trace, s.seeds())
	var results []openbResult
	for i, policy := range policies {
		var allocation [finalLoad + 1]sample
		progress := s.progress(policy, s.runs*len(allocation))
		for _, seed := range s.seeds() {
			curve, err := replayGPUs(ctx, schedulers[i], trace, seed, progress)
			if err != nil {
				return nil, fmt.Errorf("%s with seed %d: %w", policy, seed, err)
			}
			for load, percent := range curve {
				allocation[load] = append(allocation[load], percent)
			}
		}
		r.table.add(policy, allocation[fullLoad].format(2), allocation[finalLoad].format(2))
		r.chart.Series = append(r.chart.Series, unallocated(policy, allocation[:]))
		result := openbResult{trace.name, policy, s.seeds(), map[string]float64{}, map[string]float64{}}
		for _, load := range []int{fullLoad, finalLoad} {
			key := strconv.Itoa(load)
			result.Allocation[key], result.Spread[key] = allocation[load].mean(), allocation[load].spread()
		}
		results = append(results, result)
	}
	r.json = results
	if len(results) == 1 {
		r.json = results[0]
	}
	return r, nil
}

func newOpenbReport(trace *gpuTrace, seeds []int64) *report {
	note := fmt.Sprintf("Seed %d.", seeds[0])
	if len(seeds) > 1 {
		note = fmt.Sprintf("Mean and standard deviation over seeds %d to %d.", seeds[0], seeds[len(seeds)-1])
	}
	return &report{
		table: table{
			title:  fmt.Sprintf("GPU capacity allocated, in per cent: %s, %d nodes, %d GPUs", trace.name, len(trace.nodes), trace.capacity()/wholeGPU),
			header: []string{"policy", fmt.Sprintf("at %d%% demand", fullLoad), fmt.Sprintf("at %d%% demand", finalLoad)},
			notes:  []string{note},
		},
		chart: chart.Chart{Title: "GPU capacity left idle: " + trace.name, XLabel: "demand so far (% of capacity)", YLabel: "not allocated (%)"},
	}
}

// unallocated draws the end of a run, which is where policies differ.
func unallocated(policy string, allocation []sample) chart.Series {
	const firstLoad = 75
	line := chart.Series{Name: policy}
	for load := firstLoad; load < len(allocation); load++ {
		line.Points = append(line.Points, chart.Point{X: float64(load), Y: 100 - allocation[load].mean()})
	}
	return line
}

// gpuScheduler returns a scheduler whose default profile names one policy.
func gpuScheduler(policy string, trace *gpuTrace) (*profile.Set, error) {
	scorer := map[string]any{"name": policy}
	if policy == "fragmentation" {
		// It is told what the list holds, and nothing of a run's order or draws.
		scorer["settings"] = score.FragmentationOptions{Shapes: trace.shapes(), ModelLabel: modelLabel, Supply: trace.supply()}
	}
	config, err := json.Marshal(map[string]any{
		"version":  1,
		"profiles": []any{map[string]any{"name": profile.Default, "scorers": []any{scorer}}},
	})
	if err != nil {
		return nil, err
	}
	set := profile.New(muster.Options{NoPreempt: true}, nil)
	return set, set.Load(config)
}
