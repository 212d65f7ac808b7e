package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/internal/chart"
	"github.com/muster/muster/snapshot"
)

// A job and its slack fit in one day, which is as far as the forecasts look ahead.
const (
	longestRun = 6 * time.Hour
	mostSlack  = 18 * time.Hour
	slackStep  = 6 * time.Hour
)

const regionLabel = "region"

// A flexibleJob draws even power, and may be moved in time or place.
type flexibleJob struct {
	home      int // The index of a grid.
	submitted time.Time
	length    time.Duration
}

// A flexibility is how far a policy may move a job.
type flexibility struct {
	anywhere bool
	slack    time.Duration
}

// A carbonResult is what one flexibility gains, for each seed. Savings are in per cent of
// what the jobs emit if each runs at once and at home.
type carbonResult struct {
	Where     string  `json:"where"`
	Slack     float64 `json:"slackHours"`
	Saved     sample  `json:"savedPercent"`
	Foresight sample  `json:"savedWithForesightPercent"`
	Delay     sample  `json:"meanDelayHours"`
	Worse     sample  `json:"jobsThatEmitMorePercent"`
}

func setupCarbon(flags *flag.FlagSet) runner {
	jobs := flags.Int("jobs", 500, "draw `N` jobs for each seed")
	return func(ctx context.Context, s *settings) (*report, error) {
		if *jobs < 1 || *jobs > 1e6 {
			return nil, fmt.Errorf("--jobs is %d; want 1 to 1000000", *jobs)
		}
		w, err := newCarbonWorld(s.data)
		if err != nil {
			return nil, err
		}
		var flexibilities []flexibility
		for _, anywhere := range []bool{false, true} {
			for slack := time.Duration(0); slack <= mostSlack; slack += slackStep {
				flexibilities = append(flexibilities, flexibility{anywhere, slack})
			}
		}
		progress, results := s.progress("carbon", s.runs*len(flexibilities)), make([]carbonResult, len(flexibilities))
		for _, seed := range s.seeds() {
			drawn := w.drawJobs(*jobs, seed)
			for i, f := range flexibilities {
				if err := w.measure(ctx, drawn, f, &results[i]); err != nil {
					return nil, err
				}
				progress.advance(1)
			}
		}
		return carbonReport(fmt.Sprintf("%d generated jobs on %s", *jobs, w.label), s.seeds(), results), nil
	}
}

// A carbonWorld is some regions, each with room for every job.
type carbonWorld struct {
	label string
	grids []grid
	snap  *snapshot.Snapshot // One node for each grid, of the same name.
}

func newCarbonWorld(dir string) (w carbonWorld, err error) {
	if dir == "" {
		w.grids = generateGrids()
	} else {
		w.grids, err = readGrids(dir)
	}
	if err != nil {
		return w, err
	}
	if hours := len(w.grids[0].actual.Intensity); time.Duration(hours)*time.Hour <= longestRun+mostSlack {
		return w, fmt.Errorf("%s: the files cover %d hours; want more than a day", dir, hours)
	}
	var nodes []snapshot.Node
	var names []string
	for _, g := range w.grids {
		names = append(names, g.name)
		nodes = append(nodes, snapshot.Node{
			Name: g.name, Labels: map[string]string{regionLabel: g.name}, Allocatable: snapshot.Resources{snapshot.Pods: 1},
		})
	}
	w.label = "the grids of " + strings.Join(names, ", ")
	if dir == "" {
		w.label = "generated grids, not real data"
	}
	w.snap, err = snapshot.New(nodes, nil)
	return w, err
}

// drawJobs draws homes, times, and lengths from an hour to longestRun, all evenly.
func (w *carbonWorld) drawJobs(n int, seed int64) []flexibleJob {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	start := w.grids[0].actual.Start
	span := w.grids[0].end().Sub(start) - longestRun - mostSlack
	jobs := make([]flexibleJob, n)
	for i := range jobs {
		jobs[i] = flexibleJob{random.IntN(len(w.grids)), start.Add(upTo(span)), time.Hour + upTo(longestRun-time.Hour)}
	}
	return jobs
}

// measure adds one seed's figures to a result.
func (w *carbonWorld) measure(ctx context.Context, jobs []flexibleJob, f flexibility, result *carbonResult) error {
	forecast := func(g *grid) score.Forecast { return g.forecast }
	foresight := func(g *grid) score.Forecast { return g.actual }
	var baseline, saved, possible, delay, worse float64
	for _, j := range jobs {
		atOnce, err := w.shift(ctx, j, flexibility{}, forecast)
		if err != nil {
			return err
		}
		chosen, err := w.shift(ctx, j, f, forecast)
		if err != nil {
			return err
		}
		best, err := w.shift(ctx, j, f, foresight)
		if err != nil {
			return err
		}
		baseline += atOnce.grams
		saved += atOnce.grams - chosen.grams
		possible += atOnce.grams - best.grams
		delay += chosen.start.Sub(j.submitted).Hours()
		if chosen.grams > atOnce.grams {
			worse++
		}
	}
	if baseline == 0 {
		return fmt.Errorf("the jobs emit nothing on %s, so there is nothing to save", w.label)
	}
	result.Where, result.Slack = "at home", f.slack.Hours()
	if f.anywhere {
		result.Where = "any region"
	}
	n := float64(len(jobs))
	result.Saved, result.Foresight = append(result.Saved, 100*saved/baseline), append(result.Foresight, 100*possible/baseline)
	result.Delay, result.Worse = append(result.Delay, delay/n), append(result.Worse, 100*worse/n)
	return nil
}

// A jobRun is when a job starts, and what it really emits for each kilowatt.
type jobRun struct {
	start time.Time
	grams float64
}

// shift finds the cleanest start in each region that a job may use, going by a forecast,
// and lets the scheduler choose among them.
func (w *carbonWorld) shift(ctx context.Context, j flexibleJob, f flexibility, forecastOf func(*grid) score.Forecast) (jobRun, error) {
	options, expected := make(map[string]jobRun), make(map[string]float64)
	for i := range w.grids {
		if !f.anywhere && i != j.home {
			continue
		}
		g := &w.grids[i]
		start, err := forecastOf(g).CleanestStart(j.submitted, j.submitted.Add(f.slack+j.length), j.length)
		if err != nil {
			return jobRun{}, err
		}
		expected[g.name], err = forecastOf(g).Mean(start, j.length)
		if err != nil {
			return jobRun{}, err
		}
		actual, err := g.actual.Mean(start, j.length)
		if err != nil {
			return jobRun{}, err
		}
		options[g.name] = jobRun{start, actual * j.length.Hours()}
	}
	if !f.anywhere {
		return options[w.grids[j.home].name], nil
	}
	cleanest, err := score.Cleanest(regionLabel, expected)
	if err != nil {
		return jobRun{}, err
	}
	region, err := nodeFor(ctx, muster.New(muster.Options{Gang: gang.Options{NodeScorer: cleanest}}), w.snap, nil)
	return options[region], err
}

// nodeFor returns the node that one pod gets, in a cluster that has room for it.
func nodeFor(ctx context.Context, scheduler *muster.Scheduler, snap *snapshot.Snapshot, requests snapshot.Resources) (string, error) {
	result, err := scheduler.Schedule(ctx, snap, &snapshot.PodGroup{Pods: []snapshot.Pod{{Name: "pod", Requests: requests}}})
	if err != nil {
		return "", err
	}
	if len(result.Plan.Bindings) == 0 {
		return "", fmt.Errorf("a pod found no node: %v", result.Explanation)
	}
	return result.Plan.Bindings[0].Node, nil
}

func carbonReport(title string, seeds []int64, results []carbonResult) *report {
	r := &report{
		table: table{
			title:  title,
			header: []string{"where", "slack h", "CO2 saved %", "with foresight %", "mean delay h", "jobs that emit more %"},
			notes: []string{
				"Decided from the forecast and counted by the actual values, against running at once and at home.",
				"Every region has room for every job, and moving one is free, so a real fleet would save less.",
			},
		},
		json:  map[string]any{"workload": title, "seeds": seeds, "policies": results},
		chart: chart.Chart{Title: title, XLabel: "slack, hours", YLabel: "CO2 saved, %"},
	}
	for _, c := range results {
		r.table.add(c.Where, fmt.Sprint(c.Slack), c.Saved.format(1), c.Foresight.format(1), c.Delay.format(1), c.Worse.format(1))
		if c.Slack == 0 {
			r.chart.Series = append(r.chart.Series, chart.Series{Name: c.Where}, chart.Series{Name: c.Where + ", with foresight"})
		}
		lines := r.chart.Series[len(r.chart.Series)-2:]
		lines[0].Points = append(lines[0].Points, chart.Point{X: c.Slack, Y: c.Saved.mean()})
		lines[1].Points = append(lines[1].Points, chart.Point{X: c.Slack, Y: c.Foresight.mean()})
	}
	return r
}
