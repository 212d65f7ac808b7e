package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

var rounds = flag.Int("rounds", 0, "how often TestCompare runs each scheduler on each backlog")

// A backlog is a cluster of nodes with 8 GPUs, in racks, and gangs that each need one rack.
type backlog struct {
	name         string
	nodes, gangs int
	// running returns the GPUs of each pod that runs on a node, and gang those of each member of a gang.
	running, gang func(*rand.Rand) []int
	urgent        bool // the gangs may evict
}

const rackSize = 20

func aQuarterBusy(r *rand.Rand) []int {
	if r.IntN(4) == 0 {
		return []int{1 << r.IntN(4)}
	}
	return nil
}

// full fills a node with pods of 1, 2, 4 or 8 GPUs.
func full(r *rand.Rand) []int {
	size := 1 << r.IntN(4)
	return slices.Repeat([]int{size}, 8/size)
}

func eightWorkers(*rand.Rand) []int { return slices.Repeat([]int{8}, 8) }

// mixed has 2 to 8 pods of one GPU, and then 2 to 12 of eight.
func mixed(r *rand.Rand) []int {
	return append(slices.Repeat([]int{1}, 2+r.IntN(7)), slices.Repeat([]int{8}, 2+r.IntN(11))...)
}

var backlogs = []backlog{
	{name: "racks-1000", nodes: 1000, gangs: 60, running: aQuarterBusy, gang: eightWorkers},
	{name: "racks-5000", nodes: 5000, gangs: 60, running: aQuarterBusy, gang: eightWorkers},
	{name: "mixed-1000", nodes: 1000, gangs: 90, running: aQuarterBusy, gang: mixed},
	{name: "preempt-1000", nodes: 1000, gangs: 10, running: full, gang: eightWorkers, urgent: true},
}

// create makes the same objects at each call, and returns the size of each gang.
func (b backlog) create(c *cluster) map[string]int {
	r, sizes := rand.New(rand.NewPCG(1, 1)), map[string]int{}
	var objects []string
	for i := range b.nodes {
		name := fmt.Sprintf("node%04d", i)
		objects = append(objects, node(name, 64, 8, fmt.Sprint("rack: r", i/rackSize)))
		for k, gpus := range b.running(r) { // with no grace, a victim needs no kubelet to go
			objects = append(objects, pod(fmt.Sprint(name, "-", k), 4*gpus, gpus, "nodeName: "+name, "terminationGracePeriodSeconds: 0"))
		}
	}
	var priority []string
	if b.urgent {
		priority = []string{high}
	}
	for i := range b.gangs {
		name, shape := fmt.Sprintf("gang%03d", i), b.gang(r)
		sizes[name] = len(shape)
		objects = append(objects, podGroup(name, len(shape), append(priority, inOneRack)...))
		for k, gpus := range shape {
			objects = append(objects, pod(fmt.Sprintf("%s-%02d", name, k), 4*gpus, gpus, append(priority, memberOf(name))...))
		}
	}
	var creators sync.WaitGroup
	for some := range slices.Chunk(objects, len(objects)/4+1) {
		creators.Go(func() { c.create(some...) })
	}
	creators.Wait()
	return sizes
}

// progress is what a watch has shown.
type progress struct {
	unbound        map[string]int // the pods of each gang that is not yet bound whole
	bound, victims int
	last           time.Time // when a gang was last completed
}

// follow reads events until all gangs are bound, or nothing has been bound or evicted for longer than any backoff.
func (p *progress) follow(t *testing.T, events <-chan watch.Event) {
	t.Helper()
	const quiet = 15 * time.Second
	seen, timer := map[string]bool{}, time.NewTimer(4*quiet)
	for len(p.unbound) > 0 {
		select {
		case <-timer.C:
			return
		case event := <-events:
			pod, ok := event.Object.(*corev1.Pod)
			require.True(t, ok, "the watch has ended: %v", event)
			if event.Type == watch.Deleted {
				p.victims++
				timer.Reset(quiet)
			}
			if pod.Spec.SchedulingGroup == nil || pod.Spec.NodeName == "" || seen[pod.Name] {
				continue
			}
			seen[pod.Name] = true
			timer.Reset(quiet)
			gang := *pod.Spec.SchedulingGroup.PodGroupName
			p.unbound[gang]--
			if p.unbound[gang] == 0 {
				delete(p.unbound, gang)
				p.bound, p.last = p.bound+1, time.Now()
			}
		}
	}
}

func (b backlog) measure(t *testing.T, stock bool) {
	t.Helper()
	c := start(t, withTopology)
	sizes := b.create(c)
	pods := c.client.CoreV1().Pods(namespace)
	list, err := pods.List(t.Context(), metav1.ListOptions{Limit: 1})
	require.NoError(t, err)
	watcher, err := pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	require.NoError(t, err)
	defer watcher.Stop()

	const cpu = "process_cpu_seconds_total"
	serverBefore := count(t, c.client, cpu)
	p := progress{unbound: maps.Clone(sizes)}
	var follower sync.WaitGroup
	follower.Go(func() { p.follow(t, watcher.ResultChan()) })
	s := c.run(options{stock: stock, unthrottled: true})
	follower.Wait()
	schedulerCPU, serverCPU := s.count(cpu), count(t, c.client, cpu)-serverBefore

	// The scheduler has read the cluster by the time that it takes the lease, and begins at once.
	lease, err := c.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(t.Context(), "muster-scheduler", metav1.GetOptions{})
	require.NoError(t, err)
	seconds := p.last.Sub(lease.Spec.AcquireTime.Time).Seconds()
	meanMilliseconds := func(histogram string) float64 {
		return 1000 * s.count(histogram+"_sum") / max(s.count(histogram+"_count"), 1)
	}
	t.Logf("%d gangs bound in %.2f s, %.1f a second; %d pending; %d victims; CPU: scheduler %.1f s, server %.1f s; an attempt: %.1f ms, its algorithm %.1f ms, muster %.1f ms",
		p.bound, seconds, float64(p.bound)/seconds, len(p.unbound), p.victims, schedulerCPU, serverCPU,
		meanMilliseconds("scheduler_podgroup_scheduling_attempt_duration_seconds"),
		meanMilliseconds("scheduler_podgroup_scheduling_algorithm_duration_seconds"),
		meanMilliseconds("scheduler_muster_decision_duration_seconds"))
	for gang, unbound := range p.unbound {
		assert.Equal(t, sizes[gang], unbound, "%s is bound in part", gang)
	}
	assert.Zero(t, s.fallbacks())
}

// TestCompare gives kube-scheduler and muster-scheduler the same backlogs by turns, each time on a new server.
func TestCompare(t *testing.T) {
	if *rounds == 0 {
		t.Skip("it runs only with -rounds")
	}
	for _, b := range backlogs {
		for range *rounds {
			t.Run(b.name+"/stock", func(t *testing.T) { b.measure(t, true) })
			t.Run(b.name+"/plugin", func(t *testing.T) { b.measure(t, false) })
		}
	}
}
