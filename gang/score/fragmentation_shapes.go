package score

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/muster/muster/snapshot"
)

// FragmentationOptions describe a cluster's GPUs and the pods that it sees.
type FragmentationOptions struct {
	GPUs
	// Shapes are the pods to expect, such as those of the last month, in any order.
	// At least one must want a GPU, and those that do not are ignored.
	Shapes []Shape `json:"shapes"`
	// ModelLabel is the node label that names the model of a node's GPUs, and Supply
	// is how many GPUs of each model the cluster has. Both are needed only if a shape
	// has Models.
	ModelLabel string         `json:"modelLabel"`
	Supply     map[string]int `json:"supply"`
}

// A Shape is what some pods ask for.
type Shape struct {
	// Count is how many such pods there are, beside those of other shapes. Zero is one.
	Count  int   `json:"count"`
	CPU    int64 `json:"cpu"`    // millicores
	Memory int64 `json:"memory"` // bytes
	GPUs   int   `json:"gpus"`
	// Share is how much of its one GPU a pod takes, in thousandths. Zero is all.
	Share int `json:"share"`
	// Models are those that the pods accept. None is any.
	Models []string `json:"models"`
}

// demand is in thousandths of a GPU.
func (s *Shape) demand() float64 { return float64(s.GPUs * s.Share) }

func (s *Shape) accepts(model string) bool {
	return len(s.Models) == 0 || slices.Contains(s.Models, model)
}

func compareShapes(a, b Shape) int {
	return cmp.Or(cmp.Compare(a.GPUs, b.GPUs), cmp.Compare(a.Share, b.Share), cmp.Compare(a.CPU, b.CPU),
		cmp.Compare(a.Memory, b.Memory), slices.Compare(a.Models, b.Models))
}

// NewFragmentation returns the policy for a cluster. It keeps nothing that options
// point to. The error is a [*snapshot.Error].
func NewFragmentation(options FragmentationOptions) (*Fragmentation, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	m := newMix(options.Shapes)
	if len(m.kinds) == 0 {
		return nil, invalidOption("Shapes", "none wants a GPU")
	}
	f := &Fragmentation{gpus: options.GPUs, modelLabel: options.ModelLabel, byModel: map[string]*modelDemand{}}
	if m.cpu > 0 {
		f.gpuPerCPU = m.demand / m.cpu
	}
	if m.memory > 0 {
		f.gpuPerMemory = m.demand / m.memory
	}
	f.other.sizes = m.sizes("")
	for _, k := range m.kinds {
		for _, model := range k.Models {
			if f.byModel[model] == nil {
				f.byModel[model] = &modelDemand{m.sizes(model), m.price(model, options.Supply)}
			}
		}
	}
	return f, nil
}

func invalidOption(field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: "fragmentation policy", Field: field, Detail: fmt.Sprintf(format, args...)}
}

func (o *FragmentationOptions) validate() error {
	for i, s := range o.Shapes {
		var detail string
		switch {
		case s.Count < 0 || s.CPU < 0 || s.Memory < 0:
			detail = "Count, CPU and Memory must not be negative"
		case s.GPUs < 0 || s.GPUs > mostGPUs:
			detail = fmt.Sprintf("GPUs is %d, and must be from 0 to %d", s.GPUs, mostGPUs)
		case s.Share < 0 || s.Share > wholeGPU:
			detail = fmt.Sprintf("Share is %d, and must be from 0 to %d", s.Share, wholeGPU)
		case s.GPUs != 1 && s.Share%wholeGPU != 0:
			detail = "a Share needs GPUs to be 1"
		case slices.Contains(s.Models, ""):
			detail = "a model has no name"
		case len(s.Models) > 0 && (o.ModelLabel == "" || len(o.Supply) == 0):
			detail = "Models need the options ModelLabel and Supply"
		default:
			continue
		}
		return invalidOption(fmt.Sprintf("Shapes[%d]", i), "%s", detail)
	}
	for _, model := range slices.Sorted(maps.Keys(o.Supply)) {
		if n := o.Supply[model]; n < 0 || n > math.MaxInt32 {
			return invalidOption("Supply", "%q has %d GPUs", model, n)
		}
	}
	return nil
}

// A mix is the different shapes that want a GPU, in order, with their totals.
type mix struct {
	kinds                       []kind
	demand, cpu, memory, weight float64
}

type kind struct {
	Shape
	pods float64
}

// typicality is what the kind weighs. The root was chosen by trial: it gives small
// pods, which alone can use remainders, more say than their demand would.
func (k *kind) typicality() float64 { return k.pods / math.Sqrt(k.demand()) }

// newMix adds up in a fixed order, and rounds each product before it is added, so
// that neither the order of the shapes nor the machine changes a total.
func newMix(shapes []Shape) (m mix) {
	shapes = slices.DeleteFunc(slices.Clone(shapes), func(s Shape) bool { return s.GPUs == 0 })
	for i := range shapes {
		s := &shapes[i]
		s.Share, s.Models = cmp.Or(s.Share, wholeGPU), slices.Compact(slices.Sorted(slices.Values(s.Models)))
	}
	slices.SortFunc(shapes, func(a, b Shape) int { return cmp.Or(compareShapes(a, b), cmp.Compare(a.Count, b.Count)) })
	for i, s := range shapes {
		if i == 0 || compareShapes(s, shapes[i-1]) != 0 {
			m.kinds = append(m.kinds, kind{Shape: s})
		}
		m.kinds[len(m.kinds)-1].pods += float64(max(s.Count, 1))
	}
	for _, k := range m.kinds {
		m.demand += float64(k.pods * k.demand())
		m.cpu += float64(k.pods * float64(k.CPU))
		m.memory += float64(k.pods * float64(k.Memory))
		m.weight += k.typicality()
	}
	return m
}

// sizes gathers the kinds that accept a model.
func (m *mix) sizes(model string) (sizes []size) {
	for _, k := range m.kinds {
		if !k.accepts(model) {
			continue
		}
		if n := len(sizes); n == 0 || sizes[n-1].gpus != int64(k.GPUs) || sizes[n-1].share != int64(k.Share) {
			sizes = append(sizes, size{gpus: int64(k.GPUs), share: int64(k.Share)})
		}
		s := &sizes[len(sizes)-1]
		if n := len(s.hosts); n == 0 || s.hosts[n-1].cpu != k.CPU || s.hosts[n-1].memory != k.Memory {
			s.hosts = append(s.hosts, host{cpu: k.CPU, memory: k.Memory})
		}
		s.hosts[len(s.hosts)-1].weight += int64(k.typicality() / m.weight * fullWeight)
	}
	return sizes
}

// price returns how many times over the pods that name models would fill a model's
// GPUs, if all pods together filled the cluster and each kind spread evenly over
// the GPUs that it accepts.
func (m *mix) price(model string, supply map[string]int) int64 {
	const mostPrice = 1 << 10 // so that no cost wraps
	var all int64
	for _, n := range supply {
		all += int64(n)
	}
	var price float64
	for _, k := range m.kinds {
		var accepted int64
		for _, name := range k.Models {
			accepted += int64(supply[name])
		}
		if accepted > 0 && k.accepts(model) {
			price += k.pods * k.demand() / m.demand * float64(all) / float64(accepted)
		}
	}
	return int64(min(price, mostPrice) * fullWeight)
}
