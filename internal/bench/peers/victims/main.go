// Command victims has muster and kube-scheduler each preempt for some workloads on one cluster, and
// prints their times and the cost of their victims as a table in Markdown. docs/peers.md describes the method.
//
//	victims [-patience TIME] CLUSTER WORKLOAD...
//
// Each file is a List in JSON. A workload is one PodGroup and its Jobs, or a Job of one pod.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/stopwatch"
	"github.com/muster/muster/internal/bench/peers/upstream"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

func main() {
	log.SetFlags(0)
	patience := flag.Duration("patience", time.Minute, "the time after which kube-scheduler's cycle is cancelled")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: victims [-patience TIME] CLUSTER WORKLOAD...")
	}
	if err := run(context.Background(), flag.Arg(0), flag.Args()[1:], *patience); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, clusterPath string, workloads []string, patience time.Duration) error {
	// Victims are deleted within the cycle, so that all are known when it ends.
	if err := upstream.Configure(map[string]bool{"SchedulerAsyncPreemption": false}); err != nil {
		return err
	}
	var in kube.Input
	if err := in.ReadPath(clusterPath); err != nil {
		return err
	}
	loaded, err := in.Load()
	if err != nil {
		return err
	}
	cluster, err := readCluster(clusterPath)
	if err != nil {
		return err
	}
	peer, err := upstream.New(ctx, cluster)
	if err != nil {
		return err
	}
	c := comparison{loaded.Snapshot, peer, patience}
	fmt.Println("| Workload | muster | kube-scheduler | Ratio | muster's victims | kube-scheduler's |\n| --- | --- | --- | --- | --- | --- |")
	for _, path := range workloads {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		gang, err := readGang(path)
		if errors.Is(err, errNotOneGang) {
			log.Printf("%s is left out: %v", name, err)
			continue
		}
		var row string
		if err == nil {
			row, err = c.row(ctx, gang)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		fmt.Printf("| %s | %s |\n", name, row)
	}
	return nil
}

type comparison struct {
	snap     *snapshot.Snapshot
	peer     *upstream.Scheduler
	patience time.Duration
}

// row times each side once, from the gang's objects to a decision that it has recorded.
func (c comparison) row(ctx context.Context, gang object.Gang) (string, error) {
	watch := stopwatch.Start()
	loaded, err := kube.Load(gang.Objects()...)
	if err != nil {
		return "", err
	}
	group := loaded.Pending[0].PodGroup
	result, err := muster.New(muster.Options{}).Schedule(ctx, c.snap, group)
	if err != nil {
		return "", err
	}
	if err := c.snap.Fork().Apply(result.Plan); err != nil {
		return "", err
	}
	ours := watch.Elapsed()

	limited, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	attempt, err := c.peer.Try(limited, gang)
	theirs, over, verdict := attempt.Queueing+attempt.Deciding+attempt.Assuming+attempt.Refreshing, "", ""
	switch {
	case limited.Err() != nil:
		over, verdict = "over ", "cancelled"
	case err != nil:
		return "", err
	default:
		verdict = c.describe(planOf(c.snap, group, attempt))
	}
	return fmt.Sprintf("%v | %s%v | %s%.0f× | %s | %s",
		ours.Round(10*time.Microsecond), over, theirs.Round(time.Millisecond), over, float64(theirs)/float64(ours), c.describe(result.Plan), verdict), nil
}

func planOf(snap *snapshot.Snapshot, group *snapshot.PodGroup, attempt upstream.Attempt) snapshot.Plan {
	plan := snapshot.Plan{Group: group, Bindings: attempt.Bindings}
	for _, victim := range attempt.Victims {
		e := snapshot.Eviction{Namespace: victim.Namespace, Pod: victim.Name}
		if pod, ok := snap.Pod(e.Namespace, e.Pod); ok {
			e.UID, e.Node = pod.UID, pod.Node
		}
		plan.Victims = append(plan.Victims, e)
	}
	plan.WaitFor = plan.Victims
	return plan
}

// describe gives the violations, highest priority and number of the victims of a valid plan.
func (c comparison) describe(plan snapshot.Plan) string {
	switch err := c.snap.Verify(plan); {
	case len(plan.Bindings) == 0:
		return "refused"
	case err != nil:
		return "invalid: " + err.Error()
	case len(plan.Victims) == 0:
		return "none"
	}
	var violations int
	var priorities []int32
	charged := map[*snapshot.DisruptionBudget]int{}
	for _, e := range plan.Victims {
		pod, _ := c.snap.Pod(e.Namespace, e.Pod)
		priorities = append(priorities, pod.Priority)
		for budget := range c.snap.DisruptionBudgets(pod.Namespace) {
			if budget.Covers(pod) {
				charged[budget]++
			}
		}
	}
	for budget, pods := range charged {
		violations += max(pods-budget.Allowed, 0)
	}
	return fmt.Sprintf("%d, %d, %d", violations, slices.Max(priorities), len(priorities))
}
