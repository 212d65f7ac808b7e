package main

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/gang/score/learn"
	"github.com/muster/muster/internal/chart"
	"github.com/muster/muster/snapshot"
)

// A learner is a policy: a fixed scorer or, if that is nil, a model with these options.
type learner struct {
	name    string
	fixed   gang.NodeScorer
	options learn.Options
}

func learners() []learner {
	return []learner{
		{name: "default", fixed: score.Pack{}},
		// The default seeks load, which this world punishes, so spread is the fairer baseline.
		{name: "spread", fixed: score.Spread{}},
		{name: "learned"},
		{name: "learned, no exploring", options: learn.Options{NoExplore: true}},
		{name: "learned, half-life 50", options: learn.Options{HalfLife: 50}},
	}
}

// A learnResult is how one policy fares, in seconds for each pod and for each seed.
// Regret is the expected start-up time less that of the best node.
type learnResult struct {
	Policy     string `json:"policy"`
	Startup    sample `json:"startupSeconds"`
	Regret     sample `json:"regretSeconds"`
	LateRegret sample `json:"regretInLastQuarterSeconds"`
}

func setupLearn(flags *flag.FlagSet) runner {
	pods := flags.Int("pods", 600, "place `N` pods, one after another")
	rule := flags.String("world", additive, "the `rule` by which labels act: additive, paired or changing")
	return func(ctx context.Context, s *settings) (*report, error) {
		switch {
		case s.data != "":
			return nil, errors.New("--data is given, but this command has only a synthetic world")
		case *pods < 4 || *pods > 1e6:
			return nil, fmt.Errorf("--pods is %d; want 4 to 1000000", *pods)
		case *rule != additive && *rule != paired && *rule != changing:
			return nil, fmt.Errorf("--world is %q; want additive, paired or changing", *rule)
		}
		return compareLearners(ctx, s, *rule, *pods)
	}
}

func compareLearners(ctx context.Context, s *settings, rule string, pods int) (*report, error) {
	title := fmt.Sprintf("Start-up time of %d pods in a synthetic world (%s), not real data", pods, rule)
	r := &report{
		table: table{
			title:  title,
			header: []string{"policy", "start-up s", "regret s", "regret in the last quarter s"},
			notes:  []string{"Regret is the time lost for each pod against the best possible node."},
		},
		chart: chart.Chart{Title: title, XLabel: "pods placed", YLabel: "total regret, seconds"},
	}
	var results []learnResult
	progress := s.progress("learn", len(learners())*s.runs)
	for _, l := range learners() {
		result, line := learnResult{Policy: l.name}, chart.Series{Name: l.name, Points: make([]chart.Point, pods)}
		for _, seed := range s.seeds() {
			times, regrets, err := l.simulate(ctx, rule, pods, seed)
			if err != nil {
				return nil, err
			}
			result.Startup, result.Regret = append(result.Startup, times.mean()), append(result.Regret, regrets.mean())
			result.LateRegret = append(result.LateRegret, regrets[pods-pods/4:].mean())
			var total float64
			for i, regret := range regrets {
				total += regret
				line.Points[i] = chart.Point{X: float64(i + 1), Y: line.Points[i].Y + total/float64(s.runs)}
			}
			progress.advance(1)
		}
		results, r.chart.Series = append(results, result), append(r.chart.Series, line)
		r.table.add(l.name, result.Startup.format(1), result.Regret.format(2), result.LateRegret.format(2))
	}
	r.json = map[string]any{"workload": title, "seeds": s.seeds(), "policies": results}
	return r, nil
}

// simulate places pods in a new world, and returns each one's expected time and regret.
func (l learner) simulate(ctx context.Context, rule string, pods int, seed int64) (times, regrets sample, err error) {
	w, err := newStartupWorld(rule, seed)
	if err != nil {
		return nil, nil, err
	}
	options := l.options
	options.Labels, options.Resources = []string{machineLabel, diskLabel, unrelatedZone}, []string{jobGPU}
	options.Minimize, options.Seed = true, uint64(seed)
	model, err := learn.New(options)
	if err != nil {
		return nil, nil, err
	}
	scorer := l.fixed
	if scorer == nil {
		scorer = model
	}
	scheduler := muster.New(muster.Options{Gang: gang.Options{NodeScorer: scorer}})
	for pod := range pods {
		if err := w.step(pod, pods); err != nil {
			return nil, nil, err
		}
		node, err := nodeFor(ctx, scheduler, w.snap, snapshot.Resources{jobGPU: 1})
		if err != nil {
			return nil, nil, err
		}
		times, regrets = append(times, w.expected(node)), append(regrets, w.expected(node)-w.best())
		// Every policy observes, so that all draw the same random numbers.
		features, err := model.Features(w.snap, node)
		if err != nil {
			return nil, nil, err
		}
		if err := model.Observe(features, w.observe(node)); err != nil {
			return nil, nil, err
		}
	}
	return times, regrets, nil
}
