package main

import (
	"context"
	"fmt"
	"math"
	"math/rand" // The protocol is defined by this generator's sequence.
	"slices"
	"strconv"

	"github.com/muster/muster/dra"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
)

// Each GPU is a shareable device with one unit of gpuCapacity.
const (
	gpuDriver   = "gpu.example.com"
	gpuCapacity = "compute"
	modelLabel  = "example.com/gpu-model"
)

// replayGPUs offers each pod of a run to the scheduler once. No pod leaves, and one
// that fits nowhere is dropped. It returns, for each load from 0 to finalLoad, the
// mean per cent of GPU capacity allocated while the demand so far rounded to that.
func replayGPUs(ctx context.Context, scheduler *profile.Set, trace *gpuTrace, seed int64, progress *progress) ([]float64, error) {
	random := rand.New(rand.NewSource(seed))
	random.Int() // The authors' simulator logs its first draw.
	pods := trace.arrivals(random)
	snap, err := trace.cluster(random.Perm(len(trace.nodes)))
	if err != nil {
		return nil, err
	}

	var records [finalLoad + 1]sample
	var arrived, allocated, reached int
	capacity := float64(trace.capacity())
	// Room only shrinks, so a refusal, being proved, holds for every later such pod.
	refused := map[gpuPod]bool{}
	for i, pod := range pods {
		if !refused[pod] {
			placed, err := offer(ctx, scheduler, snap, pod.group("pod-"+strconv.Itoa(i)))
			if err != nil {
				return nil, err
			}
			refused[pod] = !placed
			if placed {
				allocated += pod.demand()
			}
		}
		arrived += pod.demand()
		if load := int(math.Round(100 * float64(arrived) / capacity)); load <= finalLoad {
			records[load] = append(records[load], 100*float64(allocated)/capacity)
			progress.advance(load - reached)
			reached = load
		}
	}
	progress.advance(len(records) - reached)

	curve := make([]float64, len(records))
	for load, record := range records {
		curve[load] = record.mean()
		if len(record) == 0 && load > 0 {
			curve[load] = curve[load-1] // In a small cluster one pod can skip a load.
		}
	}
	return curve, nil
}

// offer places a group, or returns false if it is proved not to fit.
func offer(ctx context.Context, scheduler *profile.Set, snap *snapshot.Snapshot, group *snapshot.PodGroup) (bool, error) {
	switch result, err := scheduler.Schedule(ctx, snap, group); {
	case err != nil:
		return false, err
	case result.Verdict == gang.Scheduled:
		return true, snap.Apply(result.Plan)
	case result.Verdict == gang.Unschedulable:
		return false, nil
	default:
		return false, fmt.Errorf("%s is %v: %v", group.Pods[0].Name, result.Verdict, result.Explanation)
	}
}

// arrivals shuffles the list, and then drops pods or draws more until they ask for
// finalLoad per cent of the GPUs.
func (t *gpuTrace) arrivals(random *rand.Rand) []gpuPod {
	pods := slices.Clone(t.pods)
	random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	excess := -t.capacity() / 100 * finalLoad
	for _, p := range pods {
		excess += p.demand()
	}
	if excess > 0 {
		for excess > 0 {
			i := random.Intn(len(pods))
			excess -= pods[i].demand()
			pods = slices.Delete(pods, i, i+1)
		}
		return pods
	}
	for {
		// As in the authors' simulator, this tests a pod's share and not its demand.
		p := t.pods[random.Intn(len(t.pods))]
		if excess+p.share > 0 {
			return pods
		}
		pods, excess = append(pods, p), excess+p.demand()
	}
}

// cluster returns the empty nodes. Ties go to the first name, so each is named
// after its rank.
func (t *gpuTrace) cluster(ranks []int) (*snapshot.Snapshot, error) {
	snap := new(snapshot.Snapshot)
	if err := snap.SetDeviceClass(snapshot.DeviceClass{Name: gpuDriver, Selectors: []snapshot.DeviceSelector{dra.Driver(gpuDriver)}}); err != nil {
		return nil, err
	}
	capacity := map[string]snapshot.Capacity{gpuCapacity: {Value: snapshot.Unit}}
	for i, n := range t.nodes {
		name := fmt.Sprintf("node-%07d", ranks[i])
		slice := snapshot.Slice{Name: name, Driver: gpuDriver, Pool: name, Reach: snapshot.Reach{Node: name}}
		for g := range n.gpus {
			slice.Devices = append(slice.Devices, snapshot.Device{Name: "gpu-" + strconv.Itoa(g), Shareable: true, Capacity: capacity})
		}
		if err := snap.SetSlice(slice); err != nil {
			return nil, err
		}
		err := snap.SetNode(snapshot.Node{
			Name: name, Labels: map[string]string{modelLabel: n.model},
			Allocatable: snapshot.Resources{snapshot.CPU: n.cpu, snapshot.Memory: n.memory, snapshot.Pods: math.MaxInt32},
		})
		if err != nil {
			return nil, err
		}
	}
	return snap, nil
}

// group returns p as a pod on its own.
func (p gpuPod) group(name string) *snapshot.PodGroup {
	pod := snapshot.Pod{Name: name, Requests: snapshot.Resources{snapshot.CPU: p.cpu, snapshot.Memory: p.memory}}
	if p.gpus > 0 {
		request := snapshot.DeviceRequest{
			Name: "gpu", Class: gpuDriver, Count: p.gpus,
			Capacity: snapshot.Quantities{gpuCapacity: snapshot.Quantity(p.share) * snapshot.Unit / wholeGPU},
		}
		pod.Claims = []snapshot.ClaimRef{{Name: "gpu", Spec: &snapshot.ClaimSpec{Requests: []snapshot.DeviceRequest{request}}}}
	}
	if models := p.acceptedModels(); len(models) > 0 {
		pod.Constraints = &snapshot.Constraints{
			NodeAffinity: snapshot.NodeTerms{{Labels: snapshot.Selector{{Key: modelLabel, Operator: snapshot.In, Values: models}}}},
		}
	}
	return &snapshot.PodGroup{Pods: []snapshot.Pod{pod}}
}
