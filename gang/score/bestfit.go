package score

import "github.com/muster/muster/snapshot"

// BestFit prefers the node that has the least CPU and GPU left once it has the pod,
// giving the two equal weight. Unlike [Pack] it sees how much of a shared GPU is
// left. With the default allocator a share goes to the node's fullest GPU that has
// room for it.
//
// Scores run from 0, for a node that has FullCPU and FullGPUs left or more, to
// [Scale], for one that has nothing.
type BestFit struct {
	GPUs
	// FullCPU, in millicores, and FullGPUs are those of the largest node. Unless
	// they are positive they are 128 cores and 8 GPUs.
	FullCPU  int64 `json:"fullCPU"`
	FullGPUs int64 `json:"fullGPUs"`
}

// ScoreNode implements gang.NodeScorer.
func (b BestFit) ScoreNode(_ *snapshot.Pod, _, after Node) int64 {
	const defaultCPU, defaultGPUs = 128_000, 8
	var buffer [16]int64
	cpu := float64(after.Free(snapshot.CPU)) / positiveOr(b.FullCPU, defaultCPU)
	gpu := float64(b.room(after, buffer[:0]).total()) / wholeGPU / positiveOr(b.FullGPUs, defaultGPUs)
	return Scale - scaled((min(cpu, 1)+min(gpu, 1))/2)
}

func positiveOr(n, otherwise int64) float64 {
	if n > 0 {
		return float64(n)
	}
	return float64(otherwise)
}
