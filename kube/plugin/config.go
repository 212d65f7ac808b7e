package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster"
	"github.com/muster/muster/profile"
)

// settings are the args of the plugin Muster, ready for use.
type settings struct {
	profiles *profile.Set
	// recheckInterval is how long a refusal stands before the stock plugins are asked, and how long a
	// group that muster could not decide stays with them.
	recheckInterval time.Duration
}

func parseSettings(raw runtime.Object) (settings, error) {
	args := struct {
		Profiles        []json.RawMessage `json:"profiles"`
		RecheckInterval metav1.Duration   `json:"recheckInterval"`
	}{RecheckInterval: metav1.Duration{Duration: time.Minute}}
	if err := decodeArgs(raw, &args); err != nil {
		return settings{}, err
	}
	if args.RecheckInterval.Duration <= 0 {
		return settings{}, fmt.Errorf("args: recheckInterval is %v, and must be positive", args.RecheckInterval.Duration)
	}
	document, err := json.Marshal(map[string]any{"version": 1, "profiles": args.Profiles})
	if err != nil {
		return settings{}, err
	}
	s := settings{profile.New(muster.Options{}, nil), args.RecheckInterval.Duration}
	return s, s.profiles.Load(document)
}

// decodeArgs reads those of a plugin that the scheduler has no type for. Unlike the framework's
// DecodeInto, it refuses a misspelt field.
func decodeArgs(raw runtime.Object, into any) error {
	if raw == nil {
		return nil
	}
	text, ok := raw.(*runtime.Unknown)
	if !ok {
		return fmt.Errorf("args: are a %T, and must have no kind", raw)
	}
	if err := yaml.UnmarshalStrict(text.Raw, into); err != nil {
		return fmt.Errorf("args: %w", err)
	}
	return nil
}

// checkProfile refuses the arrangements of plugins under which plans would quietly not be followed.
func checkProfile(plugins *config.Plugins) error {
	index := func(set config.PluginSet, name string) int {
		return slices.IndexFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == name })
	}
	var errs []error
	for _, point := range []struct {
		name string
		set  config.PluginSet
	}{{"preFilter", plugins.PreFilter}, {"filter", plugins.Filter}, {"podGroupPostFilter", plugins.PodGroupPostFilter}} {
		if index(point.set, gangsName) != 0 {
			errs = append(errs, fmt.Errorf("%s must be the first in plugins.%s.enabled", gangsName, point.name))
		}
	}
	if index(plugins.Permit, gangsName) < 0 || index(plugins.PlacementGenerate, gangsName) < 0 {
		errs = append(errs, fmt.Errorf("%s must be in plugins.multiPoint.enabled", gangsName))
	}
	if index(plugins.PreFilter, names.DynamicResources) >= 0 {
		errs = append(errs, fmt.Errorf("%s must be disabled in plugins.multiPoint, and %s enabled in its place", names.DynamicResources, devicesName))
	}
	for _, set := range []config.PluginSet{plugins.PostFilter, plugins.PodGroupPostFilter} {
		if stock := index(set, names.DefaultPreemption); stock >= 0 && index(set, devicesName) > stock {
			errs = append(errs, fmt.Errorf("%s must be in plugins.postFilter.enabled and plugins.podGroupPostFilter.enabled, to run before %s", devicesName, names.DefaultPreemption))
			break
		}
	}
	return errors.Join(errs...)
}
