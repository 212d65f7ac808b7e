package profile

import (
	"errors"

	"github.com/muster/muster/gang/score"
)

// bestFit has the fields of [score.BestFit] as its settings.
func bestFit(settings func(any) error) (Policy, error) {
	var policy score.BestFit
	if err := settings(&policy); err != nil {
		return Policy{}, err
	}
	if policy.FullCPU < 0 || policy.FullGPUs < 0 {
		return Policy{}, errors.New("fullCPU and fullGPUs must not be negative")
	}
	return Policy{Node: policy}, nil
}

// fragmentation has the fields of [score.FragmentationOptions] as its settings.
func fragmentation(settings func(any) error) (Policy, error) {
	var options score.FragmentationOptions
	if err := settings(&options); err != nil {
		return Policy{}, err
	}
	policy, err := score.NewFragmentation(options)
	if err != nil {
		return Policy{}, err
	}
	return Policy{Node: policy}, nil
}
