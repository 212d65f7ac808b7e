package learn

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/profile"
)

// Factory lets profiles name the given models, with the settings {"model": name}. Pass
// it to [profile.New]: it is not built in, as every user of profiles would then compile
// gonum. The models stay the caller's, to feed and to save, so loading the profiles
// again forgets nothing.
func Factory(models map[string]*Model) profile.Factory {
	models = maps.Clone(models)
	return func(settings func(any) error) (profile.Policy, error) {
		var s struct {
			Model string `json:"model"`
		}
		if err := settings(&s); err != nil {
			return profile.Policy{}, err
		}
		if models[s.Model] == nil {
			return profile.Policy{}, fmt.Errorf("model %q is not one of %q", s.Model, slices.Sorted(maps.Keys(models)))
		}
		return profile.Policy{Node: models[s.Model]}, nil
	}
}
