package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster/muster/snapshot"
)

// The job traces give no node shape, so every host is taken to have this many GPUs.
const hostGPUs = 8

// The resource and the node labels of the cluster that jobs are replayed on.
const (
	jobGPU     = "nvidia.com/gpu"
	blockLabel = "block"
	rackLabel  = "rack"
)

// A job is one row of a trace.
type job struct {
	submitted, length time.Duration
	gpus              int64
	team              string // Its queue, if it has one.
}

// hosts is how many the job spans: it takes whole ones if it does not fit on one.
func (j job) hosts() int { return int((j.gpus + hostGPUs - 1) / hostGPUs) }

// readJobs reads an ITP trace, and returns its jobs in order of submission.
func readJobs(path string) (jobs []job, err error) {
	const longest = 10 * 365 * 24 * 3600 // Seconds, so that no time overflows.
	err = readCSV(path, []string{"submission_time", "duration", "num_gpu"}, func(row *csvRow) {
		j := job{
			submitted: time.Duration(row.integer("submission_time", 0, longest)) * time.Second,
			length:    time.Duration(row.integer("duration", 1, longest)) * time.Second,
			gpus:      row.integer("num_gpu", 1, 1<<20),
		}
		if j.gpus > hostGPUs && j.gpus%hostGPUs != 0 {
			row.failf("num_gpu is %d; want at most %d, or a multiple of that", j.gpus, hostGPUs)
		}
		jobs = append(jobs, j)
	})
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(a.submitted, b.submitted) })
	return jobs, err
}

// generateJobs makes a fixed trace that keeps about 90% of so many hosts busy.
func generateJobs(hosts int) []job {
	random := rand.New(rand.NewPCG(1, 1))
	sizes := []int64{1, 1, 1, 1, 2, 4, 8, 8, 16, 32}
	const meanSize, meanLength = 7.4, float64(2 * time.Hour)
	gap := meanSize * meanLength / (0.9 * hostGPUs * float64(hosts))
	jobs := make([]job, 400)
	var now time.Duration
	for i := range jobs {
		now += time.Duration(random.ExpFloat64() * gap)
		jobs[i] = job{submitted: now, length: time.Minute + time.Duration(random.ExpFloat64()*meanLength), gpus: sizes[random.IntN(len(sizes))]}
	}
	return jobs
}

// A rack is the hosts under one switch. Its name is unique only within its block.
type rack struct {
	block, name string
	hosts       int
}

func compareRacks(a, b rack) int {
	return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.name, b.name))
}

// readRacks reads the Lingjun topology, which has a row for each host.
func readRacks(path string) (racks []rack, err error) {
	err = readCSV(path, []string{"PSW", "ASW"}, func(row *csvRow) {
		r := rack{block: row.text("PSW"), name: row.text("ASW")}
		if r.block == "" || r.name == "" {
			row.failf("PSW and ASW must each name a switch")
		}
		i, found := slices.BinarySearchFunc(racks, r, compareRacks)
		if !found {
			racks = slices.Insert(racks, i, r)
		}
		racks[i].hosts++
	})
	return racks, err
}

func generateRacks() (racks []rack) {
	for i := range 32 {
		racks = append(racks, rack{fmt.Sprint("b", i/16), fmt.Sprintf("r%02d", i%16), 4})
	}
	return racks
}

// drawCluster takes racks at random, the last perhaps in part, until it has so many
// hosts. It names them in the order of the network, which is first fit's best case:
// neighbours by name then share a rack.
func drawCluster(racks []rack, hosts int, random *rand.Rand) (*snapshot.Snapshot, error) {
	var drawn []rack
	left := hosts
	for _, i := range random.Perm(len(racks)) {
		r := racks[i]
		r.hosts = min(r.hosts, left)
		drawn, left = append(drawn, r), left-r.hosts
	}
	if left > 0 {
		return nil, fmt.Errorf("--hosts is %d, and the topology has only %d", hosts, hosts-left)
	}
	slices.SortFunc(drawn, compareRacks)
	var nodes []snapshot.Node
	for _, r := range drawn {
		for range r.hosts {
			nodes = append(nodes, snapshot.Node{
				Name:        fmt.Sprintf("host-%06d", len(nodes)),
				Labels:      map[string]string{blockLabel: r.block, rackLabel: r.name},
				Allocatable: snapshot.Resources{jobGPU: hostGPUs, snapshot.Pods: 110},
			})
		}
	}
	return snapshot.New(nodes, nil)
}
