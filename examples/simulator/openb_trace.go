package main

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// wholeGPU is one GPU, in the thousandths that the trace counts.
const wholeGPU = 1000

// A gpuTrace is some nodes, and a list of pods to draw from.
type gpuTrace struct {
	name  string
	nodes []gpuNode
	pods  []gpuPod // in order of their names
}

type gpuNode struct {
	cpu, memory int64 // millicores and bytes
	gpus        int
	model       string
}

// A gpuPod is all that a pod asks for, so equal ones are interchangeable.
type gpuPod struct {
	cpu, memory int64
	gpus        int
	share       int    // of each GPU, in thousandths
	models      string // joined by "|"; empty for any
}

// demand is in thousandths of a GPU.
func (p gpuPod) demand() int { return p.gpus * p.share }

func (p gpuPod) acceptedModels() []string {
	return strings.FieldsFunc(p.models, func(r rune) bool { return r == '|' })
}

// capacity is in thousandths of a GPU.
func (t *gpuTrace) capacity() (total int) {
	for _, n := range t.nodes {
		total += n.gpus * wholeGPU
	}
	return total
}

// supply counts the GPUs of each model.
func (t *gpuTrace) supply() map[string]int {
	supply := map[string]int{}
	for _, n := range t.nodes {
		supply[n.model] += n.gpus
	}
	return supply
}

// shapes counts the pods of each shape.
func (t *gpuTrace) shapes() (shapes []score.Shape) {
	counts := map[gpuPod]int{}
	for _, p := range t.pods {
		counts[p]++
	}
	for p, n := range counts {
		shapes = append(shapes, score.Shape{Count: n, CPU: p.cpu, Memory: p.memory, GPUs: p.gpus, Share: p.share, Models: p.acceptedModels()})
	}
	return shapes
}

// loadGPUTrace reads the nodes and one list of pods from dir, or without one
// generates them.
func loadGPUTrace(dir, list string) (*gpuTrace, error) {
	if dir == "" {
		if list != "default" {
			return nil, errors.New("--pods needs --data")
		}
		return generatedGPUTrace(), nil
	}
	nodePath, podPath := filepath.Join(dir, "openb_node_list_gpu_node.csv"), filepath.Join(dir, "openb_pod_list_"+list+".csv")
	t := &gpuTrace{name: "openb " + list}
	var err error
	t.nodes, err = readGPUNodes(nodePath)
	if err != nil {
		return nil, err
	}
	t.pods, err = readGPUPods(podPath)
	if err != nil {
		return nil, err
	}
	if t.capacity() == 0 {
		return nil, fmt.Errorf("%s: no node has a GPU", nodePath)
	}
	if !slices.ContainsFunc(t.pods, func(p gpuPod) bool { return p.gpus > 0 }) {
		return nil, fmt.Errorf("%s: no pod wants a GPU", podPath)
	}
	return t, nil
}

// Bounds on a cell, far above any machine and far below what would wrap.
const mostMillicores, mostMiB, mostNodeGPUs = 1 << 40, 1 << 40, 128

func readGPUNodes(path string) (nodes []gpuNode, err error) {
	err = readCSV(path, []string{"cpu_milli", "memory_mib", "gpu", "model"}, func(row *csvRow) {
		nodes = append(nodes, gpuNode{
			cpu: row.integer("cpu_milli", 0, mostMillicores), memory: row.integer("memory_mib", 0, mostMiB) << 20,
			gpus: int(row.integer("gpu", 0, mostNodeGPUs)), model: row.text("model"),
		})
	})
	return nodes, err
}

func readGPUPods(path string) (pods []gpuPod, err error) {
	type namedPod struct {
		name string
		gpuPod
	}
	var named []namedPod
	err = readCSV(path, []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, func(row *csvRow) {
		p := gpuPod{
			cpu: row.integer("cpu_milli", 0, mostMillicores), memory: row.integer("memory_mib", 0, mostMiB) << 20,
			gpus: int(row.integer("num_gpu", 0, snapshot.MaxClaimDevices)), share: int(row.integer("gpu_milli", 0, wholeGPU)),
			models: row.text("gpu_spec"),
		}
		if (p.gpus == 0) != (p.share == 0) || p.gpus > 1 && p.share != wholeGPU {
			row.failf("num_gpu is %d and gpu_milli is %d; want no GPU, a share of one, or whole ones", p.gpus, p.share)
		}
		named = append(named, namedPod{row.text("name"), p})
	})
	slices.SortStableFunc(named, func(a, b namedPod) int { return cmp.Compare(a.name, b.name) })
	for _, p := range named {
		pods = append(pods, p.gpuPod)
	}
	return pods, err
}

// generatedGPUTrace returns a made-up cluster of 240 GPUs, with pods that share
// them, take them whole, insist on a model or want none.
func generatedGPUTrace() *gpuTrace {
	const core, gib = 1000, 1 << 30
	return &gpuTrace{
		name: "generated workload",
		nodes: slices.Concat(
			slices.Repeat([]gpuNode{{96 * core, 384 * gib, 8, "large"}}, 22),
			slices.Repeat([]gpuNode{{32 * core, 128 * gib, 4, "medium"}}, 6),
			slices.Repeat([]gpuNode{{64 * core, 256 * gib, 2, "small"}}, 20),
		),
		pods: slices.Concat(
			slices.Repeat([]gpuPod{{12 * core, 32 * gib, 0, 0, ""}}, 20),
			slices.Repeat([]gpuPod{{2 * core, 8 * gib, 1, 250, ""}}, 30),
			slices.Repeat([]gpuPod{{4 * core, 16 * gib, 1, 400, ""}}, 30),
			slices.Repeat([]gpuPod{{6 * core, 16 * gib, 1, 600, "small"}}, 30),
			slices.Repeat([]gpuPod{{4 * core, 24 * gib, 1, 750, ""}}, 30),
			slices.Repeat([]gpuPod{{8 * core, 32 * gib, 1, wholeGPU, ""}}, 60),
			slices.Repeat([]gpuPod{{18 * core, 64 * gib, 1, wholeGPU, ""}}, 30),
			slices.Repeat([]gpuPod{{32 * core, 128 * gib, 4, wholeGPU, "large|medium"}}, 4),
			slices.Repeat([]gpuPod{{64 * core, 256 * gib, 8, wholeGPU, ""}}, 2),
		),
	}
}
