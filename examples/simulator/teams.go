package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/chart"
	"github.com/muster/muster/snapshot"
)

// A teamsPolicy is a way to share a cluster. Every team has an equal quota.
type teamsPolicy struct {
	name              string
	borrows, reclaims bool
}

func teamsPolicies() []teamsPolicy {
	return []teamsPolicy{{name: "fixed"}, {name: "borrow", borrows: true}, {name: "fair-share", borrows: true, reclaims: true}}
}

// A teamsExperiment holds the flags of "simulator teams".
type teamsExperiment struct {
	jobsExperiment
	teams  int
	minRun time.Duration
}

func setupTeams(flags *flag.FlagSet) runner {
	var e teamsExperiment
	e.workloadFlags(flags)
	flags.IntVar(&e.teams, "teams", 4, "deal the jobs out to `N` teams, from 2 to 8")
	flags.DurationVar(&e.minRun, "min-run", 0, "how long a job runs before another team may evict it")
	return e.run
}

func (e *teamsExperiment) run(ctx context.Context, s *settings) (*report, error) {
	switch err := e.validate(); {
	case err != nil:
		return nil, err
	case e.teams < 2 || e.teams > 8:
		return nil, fmt.Errorf("--teams is %d; want 2 to 8", e.teams)
	case e.minRun < 0:
		return nil, fmt.Errorf("--min-run is %v; want 0 or more", e.minRun)
	}
	w, err := e.load(s.data)
	if err != nil {
		return nil, err
	}
	largest := slices.MaxFunc(w.jobs, func(a, b job) int { return int(a.gpus - b.gpus) }).gpus
	if quota := e.quota(w); largest > quota {
		return nil, fmt.Errorf("a job has %d GPUs and a team only %d; raise --hosts or lower --teams", largest, quota)
	}
	progress := s.progress("jobs", len(teamsPolicies())*s.runs*len(w.jobs))
	var results []teamsResult
	for _, p := range teamsPolicies() {
		result := teamsResult{Policy: p.name}
		for _, seed := range s.seeds() {
			outcome, err := e.replay(ctx, w, p, seed, progress)
			if err != nil {
				return nil, fmt.Errorf("%s, seed %d: %w", p.name, seed, err)
			}
			result.Runs = append(result.Runs, outcome)
		}
		results = append(results, result)
	}
	return teamsReport(w, s.seeds(), results), nil
}

func (e *teamsExperiment) quota(w jobsWorkload) int64 { return int64(w.hosts * hostGPUs / e.teams) }

func teamName(i int) string { return string(rune('a' + i)) }

// deal gives all the jobs of each hour to one team, so that teams come in bursts as people do. Of n
// teams the first gets n parts of the hours, the next n-1, and the last one.
func (e *teamsExperiment) deal(jobs []job, random *rand.Rand) []job {
	var lots []string
	for i := range e.teams {
		lots = append(lots, slices.Repeat([]string{teamName(i)}, e.teams-i)...)
	}
	jobs = slices.Clone(jobs)
	for i := range jobs {
		if i > 0 && jobs[i].submitted/time.Hour == jobs[i-1].submitted/time.Hour {
			jobs[i].team = jobs[i-1].team
		} else {
			jobs[i].team = lots[random.IntN(len(lots))]
		}
	}
	return jobs
}

func (e *teamsExperiment) queues(w jobsWorkload, p teamsPolicy) []snapshot.Queue {
	queues := []snapshot.Queue{{Name: "cluster"}}
	for i := range e.teams {
		q := snapshot.Queue{Name: teamName(i), Flavors: []snapshot.FlavorQuota{{Resources: map[string]snapshot.Quota{jobGPU: {Nominal: e.quota(w)}}}}}
		if p.borrows {
			q.Parent = queues[0].Name
		}
		if p.reclaims {
			queues[0].FairShare, q.Evicts.Borrowers = snapshot.FairShareEither, snapshot.EvictAny
		}
		queues = append(queues, q)
	}
	return queues
}

// replay runs one policy. The seed draws the racks and the teams.
func (e *teamsExperiment) replay(ctx context.Context, w jobsWorkload, p teamsPolicy, seed int64, progress *progress) (teamsOutcome, error) {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	snap, err := drawCluster(w.racks, w.hosts, random)
	if err != nil {
		return teamsOutcome{}, err
	}
	r := replay{
		snap: snap, checkpoint: e.checkpoint, topology: snapshot.Topology{Levels: []string{blockLabel, rackLabel}, Preferred: rackLabel},
		queue: muster.NewQueue(nil, muster.QueueOptions{MinRunTime: e.minRun}), teams: map[string]*teamRecord{},
	}
	for _, q := range e.queues(w, p) {
		if err := snap.SetQueue(q); err != nil {
			return teamsOutcome{}, err
		}
		r.teams[q.Name] = new(teamRecord)
	}
	if err := r.run(ctx, e.deal(w.jobs, random), func() bool { return false }, progress); err != nil {
		return teamsOutcome{}, err
	}
	o := teamsOutcome{jobsOutcome: r.outcome(w.hosts)}
	for i := range e.teams {
		o.Teams = append(o.Teams, r.teams[teamName(i)].outcome(teamName(i), r.busy))
	}
	return o, nil
}

// A teamRecord is what one team has had.
type teamRecord struct {
	days  []float64 // GPU-hours in each day, up to the last submission.
	waits sample
}

const day = 24 * time.Hour

func (t *teamRecord) ran(gpus int64, from, to time.Duration) {
	for ; from < to; from = from.Truncate(day) + day {
		for len(t.days) <= int(from/day) {
			t.days = append(t.days, 0)
		}
		t.days[from/day] += float64(gpus) * (min(to, from.Truncate(day)+day) - from).Hours()
	}
}

func (t *teamRecord) outcome(name string, allHours float64) teamOutcome {
	o := teamOutcome{Team: name, MeanWait: t.waits.mean()}
	for _, hours := range t.days {
		o.Share, o.DailyGPUs = o.Share+100*hours/allHours, append(o.DailyGPUs, hours/day.Hours())
	}
	return o
}

// A teamsResult is the outcome of one policy for each seed.
type teamsResult struct {
	Policy string         `json:"policy"`
	Runs   []teamsOutcome `json:"runs"`
}

type teamsOutcome struct {
	jobsOutcome
	Teams []teamOutcome `json:"teams"`
}

type teamOutcome struct {
	Team      string    `json:"team"`
	Share     float64   `json:"sharePercent"`
	MeanWait  float64   `json:"meanWaitHours"`
	DailyGPUs []float64 `json:"meanGPUsByDay"`
}

func teamsReport(w jobsWorkload, seeds []int64, results []teamsResult) *report {
	teams := len(results[0].Runs[0].Teams)
	title := fmt.Sprintf("%d jobs of %d teams on %d GPUs: %s", len(w.jobs), teams, w.hosts*hostGPUs, w.label)
	r := &report{
		table: table{
			title:  title,
			header: []string{"policy", "utilisation %", "mean wait h", "p99 wait h", "GPU-h lost", "teams' shares %", "teams' mean waits h"},
			notes: []string{
				"The teams are invented: each hour's jobs go to one, the first most often. All have equal quotas.",
				"Utilisation and shares are of GPU-hours up to the last submission, lost work included.",
			},
		},
		json:  map[string]any{"workload": title, "seeds": seeds, "policies": results},
		chart: chart.Chart{Title: "Each team's wait, by its share of the GPU-hours", XLabel: "share, %", YLabel: "mean wait, hours"},
	}
	for _, result := range results {
		var utilisation, wait, p99, lost sample
		shares, waits := make([]sample, teams), make([]sample, teams)
		for _, o := range result.Runs {
			utilisation, wait, p99, lost = append(utilisation, o.Utilisation), append(wait, o.MeanWait), append(p99, o.P99Wait), append(lost, o.Lost)
			for i, team := range o.Teams {
				shares[i], waits[i] = append(shares[i], team.Share), append(waits[i], team.MeanWait)
			}
		}
		r.table.add(result.Policy, utilisation.format(1), wait.format(2), p99.format(1), lost.format(0), means(shares, 0), means(waits, 2))
		series := chart.Series{Name: result.Policy}
		for i := range teams {
			series.Points = append(series.Points, chart.Point{X: shares[i].mean(), Y: waits[i].mean()})
		}
		r.chart.Series, r.moreCharts = append(r.chart.Series, series), append(r.moreCharts, dailyChart(result, seeds[0]))
	}
	return r
}

func means(samples []sample, decimals int) string {
	texts := make([]string, len(samples))
	for i, s := range samples {
		texts[i] = sample{s.mean()}.format(decimals)
	}
	return strings.Join(texts, " / ")
}

// dailyChart is of the first seed.
func dailyChart(result teamsResult, seed int64) chart.Chart {
	c := chart.Chart{Title: fmt.Sprintf("GPUs in use under %s, seed %d", result.Policy, seed), XLabel: "day", YLabel: "GPUs, mean of the day"}
	for _, team := range result.Runs[0].Teams {
		series := chart.Series{Name: "team " + team.Team}
		for i, gpus := range team.DailyGPUs {
			series.Points = append(series.Points, chart.Point{X: float64(i), Y: gpus})
		}
		c.Series = append(c.Series, series)
	}
	return c
}
