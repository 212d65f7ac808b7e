package learn

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
)

// version is that of the saved format.
const version = 1

type saved struct {
	Version int     `json:"version"`
	Options Options `json:"options"`
	Seen    moments `json:"seen"`
}

// Save returns the model as JSON, with the version of its format. It holds the sums that
// the weights follow from, so a loaded model ranks, and goes on learning, as m would.
func (m *Model) Save() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return json.Marshal(saved{version, m.options, m.seen})
}

// Load returns the model that [Model.Save] wrote. An error is a *snapshot.Error.
func Load(data []byte) (*Model, error) {
	var s saved
	switch err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &s); {
	// A later version is the cause of any field that has another type here.
	case s.Version > version || err == nil && s.Version != version:
		return nil, invalid("version", "is %d, and must be %d", s.Version, version)
	case err != nil:
		return nil, invalid("", "cannot be read as JSON: %v", err)
	}
	m, err := New(s.Options)
	if err != nil || s.Seen.Count == 0 {
		return m, err
	}
	if err := s.Seen.validate(); err != nil {
		return nil, err
	}
	if err := m.adopt(s.Seen); err != nil {
		return nil, err
	}
	return m, nil
}

func (m moments) validate() error {
	n := len(m.Features)
	switch {
	case m.Mass < 1 || m.Mass > float64(m.Count):
		return invalid("mass", "is %v, and must be from 1 to the count, %d", m.Mass, m.Count)
	case n > maxFeatures || len(slices.Compact(slices.Sorted(slices.Values(m.Features)))) != n:
		return invalid("features", "must be at most %d different names", maxFeatures)
	case len(m.Means) != n+1 || exceeds(m.Means, 2*maxValue):
		return invalid("means", "must be those of the figure and of %d features", n)
	case len(m.Products) != n+1:
		return invalid("products", "must have %d rows", n+1)
	}
	for i, row := range m.Products {
		if len(row) != i+1 || row[i] < 0 || exceeds(row, 4*maxValue*maxValue*m.Mass) {
			return invalid("products", "row %d is not that of any observations", i)
		}
	}
	return nil
}

func exceeds(numbers []float64, limit float64) bool {
	return slices.ContainsFunc(numbers, func(x float64) bool { return math.Abs(x) > limit })
}
