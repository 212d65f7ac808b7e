package learn

import (
	"cmp"
	"hash/fnv"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// moments are all that a linear regression needs of its observations. Variable 0 is
// the figure, and variable i+1 is Features[i]. They are kept about the mean, so that a
// figure far from zero loses no precision.
type moments struct {
	Count int `json:"count"`
	// Mass is Count, less what has been forgotten.
	Mass     float64   `json:"mass"`
	Features []string  `json:"features"`
	Means    []float64 `json:"means"`
	// Products[i][j], for j up to i, is the sum of the products of two deviations.
	Products [][]float64 `json:"products"`
}

// with returns m with its mass multiplied by keep, and one more observation.
func (m moments) with(features Features, value, keep float64) (moments, error) {
	next := moments{Count: m.Count + 1, Mass: keep*m.Mass + 1, Features: slices.Clone(m.Features)}
	for _, name := range slices.Sorted(maps.Keys(features)) {
		if !slices.Contains(m.Features, name) {
			next.Features = append(next.Features, name)
		}
	}
	if len(next.Features) > maxFeatures {
		return m, invalid("features", "would number more than %d; does a label differ on every node?", maxFeatures)
	}

	// A new feature was zero until now, so its mean and its products begin as zero.
	next.Means = make([]float64, 1+len(next.Features))
	copy(next.Means, m.Means)
	deviations := []float64{value - next.Means[0]}
	for i, name := range next.Features {
		deviations = append(deviations, features[name]-next.Means[i+1])
	}
	for i, d := range deviations {
		next.Means[i] += d / next.Mass
		row := make([]float64, i+1)
		if i < len(m.Products) {
			copy(row, m.Products[i])
		}
		for j := range row {
			row[j] = keep*row[j] + d*deviations[j]*(1-1/next.Mass)
		}
		next.Products = append(next.Products, row)
	}
	return next, nil
}

// ridge is the prior's worth in observations: a weight is expected to be about three
// times the noise. The intercept has no prior, so the figure's unit and origin do not matter.
const ridge = 0.1

// A fit is the regression at one moment. It never changes.
type fit struct {
	count     int
	intercept float64
	weights   map[string]float64

	// drawn are the weights to rank by, and typical is their sum for the mean node.
	drawn   map[string]float64
	typical float64
	// spread is the standard deviation of the figure, or 1 if it has none.
	spread float64
	// unseen is the standard deviation of the weight of a feature never observed.
	unseen float64
	seed   uint64
}

// newFit solves (XᵀX + ridge·I)w = Xᵀy, and draws from the posterior, which is normal
// about w with the inverse of that matrix, times the noise's variance, as covariance.
func newFit(m moments, options Options) (*fit, error) {
	n := len(m.Features)
	f := &fit{
		count: m.Count, intercept: m.Means[0], weights: make(map[string]float64, n), drawn: make(map[string]float64, n),
		spread: cmp.Or(math.Sqrt(m.Products[0][0]/m.Mass), 1),
		seed:   rand.NewPCG(options.Seed, uint64(m.Count)).Uint64(),
	}
	if !options.NoExplore {
		f.unseen = f.spread / math.Sqrt(ridge)
	}
	if n == 0 {
		return f, nil
	}

	precision, xy, normal := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
	for i, row := range m.Products[1:] {
		xy.SetVec(i, row[0])
		for j, product := range row[1:] {
			precision.SetSym(i, j, product)
		}
		precision.SetSym(i, i, precision.At(i, i)+ridge)
		normal.SetVec(i, f.normal(m.Features[i]))
	}
	var factors mat.Cholesky
	var weights, offsets mat.VecDense
	// If the precision is UᵀU, then U⁻¹ gives standard normal draws the right covariance.
	if !factors.Factorize(precision) || factors.SolveVecTo(&weights, xy) != nil || offsets.SolveVec(factors.RawU(), normal) != nil {
		return nil, invalid("products", "are not those of any observations")
	}
	var noise float64
	if !options.NoExplore {
		noise = math.Sqrt(max(m.Products[0][0]-mat.Dot(&weights, xy), 0) / max(m.Mass-1, 1))
	}
	for i, name := range m.Features {
		f.weights[name], f.drawn[name] = weights.AtVec(i), weights.AtVec(i)+noise*offsets.AtVec(i)
		f.intercept -= f.weights[name] * m.Means[i+1]
		f.typical += f.drawn[name] * m.Means[i+1]
	}
	return f, nil
}

// draw returns the weight by which a feature ranks. One never observed is drawn from
// the prior, or no new kind of node would get its first pod.
func (f *fit) draw(feature string) float64 {
	if weight, ok := f.drawn[feature]; ok {
		return weight
	}
	return f.unseen * f.normal(feature)
}

// normal returns a standard normal number that depends only on the seed and the feature.
func (f *fit) normal(feature string) float64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(feature)) // it never fails
	return rand.New(rand.NewPCG(f.seed, hash.Sum64())).NormFloat64()
}
