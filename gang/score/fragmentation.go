package score

import (
	"math"
	"math/bits"

	"github.com/muster/muster/snapshot"
)

// Fragmentation keeps nodes and GPUs usable for the shapes of pod that a cluster
// sees. It gives each node a cost, in GPUs, and prefers the one whose cost a pod
// raises least. The cost is the sum of four terms:
//
//   - Unusable: the free GPU that a typical pod could not use, because it does not
//     fit the node or because the remainder of a GPU is too small for it. This is
//     the measure of FGD (Weng and others, "Beware of Fragmentation", USENIX ATC
//     2023), here over all shapes that want a GPU, and with memory.
//   - Left over: the GPU still free after filling the node with copies of a
//     typical pod.
//   - Stranded: the free GPU for which the node lacks CPU or memory, at the rates
//     per GPU that the shapes have together.
//   - Price: less the worth of the free GPU to the pods that accept only some
//     models, so that the others keep off a scarce model.
//
// A shape is typical in proportion to its count over the square root of its GPU
// demand. The allocator chooses the device, and the cost is that of its choice.
//
// It is a heuristic. A score takes time in proportion to the number of shapes, and
// is between 0 and [Scale]: half of that if the cost does not change. Make one with
// [NewFragmentation]. It is safe for concurrent use.
type Fragmentation struct {
	gpus       GPUs
	modelLabel string
	// byModel has the models that some shape names, and other is for all the rest.
	byModel map[string]*modelDemand
	other   modelDemand
	// The thousandths of a GPU that a millicore and a byte go with, or 0 if no shape
	// needs any.
	gpuPerCPU, gpuPerMemory float64
}

// A modelDemand is the demand for one model of GPU.
type modelDemand struct {
	sizes []size
	price int64 // of a free GPU, in weights
}

// A size is the shapes that ask the same of GPUs.
type size struct {
	gpus, share int64
	hosts       []host
}

// A host is what some shapes of one size ask of the rest of the node.
type host struct{ cpu, memory, weight int64 }

// fullWeight is the sum of the weights of all shapes. Costs are integers, in
// thousandths of a GPU times weights, so that they are the same on every machine.
const fullWeight = 1 << 24

// ScoreNode implements gang.NodeScorer.
func (f *Fragmentation) ScoreNode(_ *snapshot.Pod, before, after Node) int64 {
	m := f.byModel[before.Node().Labels[f.modelLabel]]
	if m == nil {
		m = &f.other
	}
	// x/(1+|x|) keeps the order of gains of any size, and is finest near zero, where
	// most of them are.
	gain := float64(f.cost(m, before) - f.cost(m, after))
	return scaled((1 + gain/(wholeGPU*fullWeight+math.Abs(gain))) / 2)
}

func (f *Fragmentation) cost(m *modelDemand, n Node) int64 {
	var buffer [16]int64
	room := f.gpus.room(n, buffer[:0])
	free := room.total()
	if free == 0 {
		return 0
	}
	cpu, memory := n.Free(snapshot.CPU), n.Free(snapshot.Memory)
	unusable, leftOver := free*fullWeight, free*fullWeight
	for i := range m.sizes {
		usable, filled := m.sizes[i].use(room, cpu, memory)
		unusable, leftOver = unusable-usable, leftOver-filled
	}
	stranded := max(unmatched(free, cpu, f.gpuPerCPU), unmatched(free, memory, f.gpuPerMemory))
	return unusable + leftOver + stranded - free*m.price
}

// use returns how much GPU one pod of the size could choose from, and how much as
// many as fit would take, each summed over the size's shapes by weight.
func (s *size) use(room gpuRoom, cpu, memory int64) (usable, filled int64) {
	usable, places := room.idle*wholeGPU, room.idle*(wholeGPU/s.share)
	for _, left := range room.shares {
		if left >= s.share {
			usable, places = usable+left, places+left/s.share
		}
	}
	places /= s.gpus
	if places == 0 {
		return 0, 0
	}
	var fitting, copies int64
	for _, h := range s.hosts {
		if h.cpu <= cpu && h.memory <= memory {
			fitting += h.weight
			copies += h.weight * holds(memory, h.memory, holds(cpu, h.cpu, places))
		}
	}
	return fitting * usable, copies * s.gpus * s.share
}

// holds returns how many times each goes into free, up to most. It seldom divides.
func holds(free, each, most int64) int64 {
	if high, all := bits.Mul64(uint64(each), uint64(most)); high == 0 && all <= uint64(free) {
		return most
	}
	return free / each
}

// unmatched returns the cost of the free GPU beyond what an amount of some other
// resource goes with.
func unmatched(free, amount int64, rate float64) int64 {
	if rate == 0 {
		return 0
	}
	return free*fullWeight - int64(min(float64(amount)*rate, float64(free))*fullWeight)
}
