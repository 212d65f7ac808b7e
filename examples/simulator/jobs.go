package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/chart"
	"github.com/muster/muster/snapshot"
)

// A jobsPolicy is a way to place jobs and to queue them.
type jobsPolicy struct {
	name           string
	scorer         gang.NodeScorer
	topology       snapshot.Topology
	backfill, move bool
}

func jobsPolicies() []jobsPolicy {
	near := snapshot.Topology{Levels: []string{blockLabel, rackLabel}, Preferred: rackLabel}
	within := near
	within.Required = rackLabel
	return []jobsPolicy{
		{name: "first-fit", scorer: firstFit{}},
		{name: "first-fit+backfill", scorer: firstFit{}, backfill: true},
		{name: "prefer-rack", topology: near},
		{name: "prefer-rack+backfill", topology: near, backfill: true},
		{name: "require-rack", topology: within},
		{name: "require-rack+backfill", topology: within, backfill: true},
		{name: "require-rack+move", topology: within, move: true},
		{name: "require-rack+backfill+move", topology: within, backfill: true, move: true},
	}
}

// firstFit scores all nodes alike, which leaves them in order of name.
type firstFit struct{}

func (firstFit) ScoreNode(*snapshot.Pod, score.Node, score.Node) int64 { return 0 }

// A jobsExperiment holds the flags of "simulator jobs".
type jobsExperiment struct {
	trace, topology, policies string
	hosts, lookahead          int
	urgent                    float64
	checkpoint                time.Duration
}

func setupJobs(flags *flag.FlagSet) runner {
	var e jobsExperiment
	e.workloadFlags(flags)
	flags.StringVar(&e.policies, "policy", "", "comma-separated `names` (default: all)")
	flags.IntVar(&e.lookahead, "lookahead", 32, "consider `N` jobs behind a blocked one; 0 is all")
	flags.Float64Var(&e.urgent, "urgent", 0, "let this `share` of the jobs, drawn at random, preempt the others")
	return e.run
}

// workloadFlags declares those that "simulator teams" has too.
func (e *jobsExperiment) workloadFlags(flags *flag.FlagSet) {
	flags.StringVar(&e.trace, "trace", "cluster04", "read the jobs from `NAME`.csv in the data directory")
	flags.StringVar(&e.topology, "topology", "", "read the racks from `FILE` (default: ../lingjun/topo.csv from the data directory)")
	flags.IntVar(&e.hosts, "hosts", 0, "draw `N` hosts of 8 GPUs from the topology (default: 96, or 16 without --data)")
	flags.DurationVar(&e.checkpoint, "checkpoint", time.Hour, "how often a job saves its work")
}

func (e *jobsExperiment) validate() error {
	switch {
	case e.hosts < 0:
		return fmt.Errorf("--hosts is %d; want a positive number", e.hosts)
	case e.lookahead < 0:
		return fmt.Errorf("--lookahead is %d; want 0 or more", e.lookahead)
	case !(e.urgent >= 0 && e.urgent <= 1):
		return fmt.Errorf("--urgent is %v; want 0 to 1", e.urgent)
	case e.checkpoint <= 0:
		return fmt.Errorf("--checkpoint is %v; want a positive duration", e.checkpoint)
	}
	return nil
}

func (e *jobsExperiment) chosen() (policies []jobsPolicy, err error) {
	all := jobsPolicies()
	if e.policies == "" {
		return all, nil
	}
	var names []string
	for _, p := range all {
		names = append(names, p.name)
	}
	for _, name := range strings.Split(e.policies, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("--policy has %q; want any of %s", name, strings.Join(names, ", "))
		}
		policies = append(policies, all[i])
	}
	return policies, nil
}

// A jobsWorkload is what is replayed, and what to call it.
type jobsWorkload struct {
	label string
	jobs  []job
	racks []rack
	hosts int
}

func (e *jobsExperiment) load(dir string) (w jobsWorkload, err error) {
	if dir == "" {
		w = jobsWorkload{label: "generated jobs, not a real trace", hosts: cmp.Or(e.hosts, 16), racks: generateRacks()}
		w.jobs = generateJobs(w.hosts)
	} else {
		w = jobsWorkload{label: e.trace + " on the racks of another, unrelated cluster", hosts: cmp.Or(e.hosts, 96)}
		w.jobs, err = readJobs(filepath.Join(dir, e.trace+".csv"))
		e.topology = cmp.Or(e.topology, filepath.Join(dir, "..", "lingjun", "topo.csv"))
	}
	if err == nil && e.topology != "" {
		w.racks, err = readRacks(e.topology)
		if err != nil {
			err = fmt.Errorf("--topology: %w", err)
		}
	}
	return w, err
}

func (e *jobsExperiment) run(ctx context.Context, s *settings) (*report, error) {
	if err := e.validate(); err != nil {
		return nil, err
	}
	policies, err := e.chosen()
	if err != nil {
		return nil, err
	}
	w, err := e.load(s.data)
	if err != nil {
		return nil, err
	}
	progress := s.progress("jobs", len(policies)*s.runs*len(w.jobs))
	results := make([]jobsResult, len(policies))
	for i, p := range policies {
		results[i].Policy = p.name
		for _, seed := range s.seeds() {
			outcome, err := e.replay(ctx, w, p, seed, progress)
			if err != nil {
				return nil, fmt.Errorf("%s, seed %d: %w", p.name, seed, err)
			}
			results[i].Runs = append(results[i].Runs, outcome)
		}
	}
	return jobsReport(w, s.seeds(), results), nil
}

// replay runs one policy. The seed draws the racks and the urgent jobs.
func (e *jobsExperiment) replay(ctx context.Context, w jobsWorkload, p jobsPolicy, seed int64, progress *progress) (jobsOutcome, error) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	snap, err := drawCluster(w.racks, w.hosts, random)
	if err != nil {
		return jobsOutcome{}, err
	}
	scheduler := muster.New(muster.Options{Gang: gang.Options{NodeScorer: p.scorer}})
	r := replay{
		snap: snap, topology: p.topology, checkpoint: e.checkpoint, mayMove: p.move,
		queue: muster.NewQueue(scheduler, muster.QueueOptions{NoBackfill: !p.backfill, Lookahead: e.lookahead}),
	}
	if err := r.run(ctx, w.jobs, func() bool { return random.Float64() < e.urgent }, progress); err != nil {
		return jobsOutcome{}, err
	}
	return r.outcome(w.hosts), nil
}

// A jobsResult is the outcome of one policy for each seed.
type jobsResult struct {
	Policy string        `json:"policy"`
	Runs   []jobsOutcome `json:"runs"`
}

func jobsReport(w jobsWorkload, seeds []int64, results []jobsResult) *report {
	title := fmt.Sprintf("%d jobs on %d GPUs: %s", len(w.jobs), w.hosts*hostGPUs, w.label)
	r := &report{
		table: table{
			title:  title,
			header: []string{"policy", "utilisation %", "mean wait h", "p99 wait h", "gang wait h", "large gang wait h", "racks per gang", "GPU-h lost"},
			notes: []string{
				"A gang is a job of several hosts, and a large one of 4 or more. Utilisation is counted up to the last submission.",
				"The queue knows each job's true length, which flatters backfill.",
			},
		},
		json:  map[string]any{"workload": title, "seeds": seeds, "policies": results},
		chart: chart.Chart{Title: title, XLabel: "racks per gang", YLabel: "mean wait, hours"},
	}
	for _, result := range results {
		var utilisation, wait, p99, gangWait, largeWait, racks, lost sample
		for _, o := range result.Runs {
			utilisation, wait, p99 = append(utilisation, o.Utilisation), append(wait, o.MeanWait), append(p99, o.P99Wait)
			gangWait, racks, lost = append(gangWait, o.GangWait), append(racks, o.RacksPerGang), append(lost, o.Lost)
			largeWait = append(largeWait, o.LargeWait)
		}
		r.table.add(result.Policy, utilisation.format(1), wait.format(2), p99.format(1), gangWait.format(2), largeWait.format(2), racks.format(2), lost.format(0))
		r.chart.Series = append(r.chart.Series, chart.Series{Name: result.Policy, Points: []chart.Point{{X: racks.mean(), Y: wait.mean()}}})
	}
	return r
}
