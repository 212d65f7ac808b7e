package plugin

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/events"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/snapshot"
)

func TestSettings(t *testing.T) {
	s, err := parseSettings(nil)
	require.NoError(t, err)
	assert.Equal(t, time.Minute, s.recheckInterval)

	s, err = parseSettings(&runtime.Unknown{Raw: []byte(`{"recheckInterval": "5s", "profiles": [{"name": "serving", "scorers": [{"name": "spread"}]}]}`)})
	require.NoError(t, err)
	assert.Equal(t, 5*time.Second, s.recheckInterval)
	_, err = s.profiles.SchedulerFor(&snapshot.PodGroup{Profile: "serving"})
	require.NoError(t, err)
}

// deployedConfiguration returns that of the manifests.
func deployedConfiguration(t *testing.T) string {
	t.Helper()
	manifests, err := os.ReadFile("deploy/scheduler.yaml")
	require.NoError(t, err)
	first, _, _ := strings.Cut(string(manifests), "\n---\n")
	var configMap corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict([]byte(first), &configMap))
	return configMap.Data["config.yaml"]
}

func newScheduler(t *testing.T, configuration string) (*scheduler.Scheduler, error) {
	t.Helper()
	var decoded config.KubeSchedulerConfiguration
	require.NoError(t, runtime.DecodeInto(scheme.Codecs.UniversalDecoder(), []byte(configuration), &decoded))
	registry, client := frameworkruntime.Registry{}, fake.NewClientset()
	require.NoError(t, Register(registry))
	return scheduler.New(t.Context(), client, scheduler.NewInformerFactory(client, 0, nil), nil,
		func(string) events.EventRecorderLogger { return new(events.FakeRecorder) },
		scheduler.WithProfiles(decoded.Profiles...), scheduler.WithFrameworkOutOfTreeRegistry(registry))
}

func enableGroups(t *testing.T) {
	t.Helper()
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.GenericWorkload, true)
}

func TestLonePodsAreStillBatched(t *testing.T) {
	enableGroups(t)
	// Spreading by default, which is on unless this is said, turns batching off for every pod.
	s, err := newScheduler(t, deployedConfiguration(t)+"\n    pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]")
	require.NoError(t, err)
	assert.NotNil(t, s.Profiles["muster"].SignPod(t.Context(), testPod("lone", "", "")))
	assert.Nil(t, s.Profiles["muster"].SignPod(t.Context(), testPod("member", "train", "")))
}

func TestBadConfigurationStopsTheStart(t *testing.T) {
	deployed := deployedConfiguration(t)
	_, err := newScheduler(t, deployed)
	require.ErrorContains(t, err, "GenericWorkload=true")

	enableGroups(t)
	without := func(text string) string {
		require.Contains(t, deployed, text)
		return strings.Replace(deployed, text, "", 1)
	}
	withArgs := func(plugin, args string) string {
		return deployed + "\n    pluginConfig: [{name: " + plugin + ", args: " + args + "}]"
	}
	for want, configuration := range map[string]string{
		"first in plugins.preFilter.enabled":          without("preFilter: {enabled: [{name: Muster}]}"),
		"first in plugins.filter.enabled":             without("filter: {enabled: [{name: Muster}]}"),
		"first in plugins.podGroupPostFilter.enabled": without("podGroupPostFilter: {enabled: [{name: Muster}, {name: MusterDynamicResources}]}"),
		"Muster must be in plugins.multiPoint":        without("{name: Muster}, "),
		"to run before DefaultPreemption":             without("postFilter: {enabled: [{name: MusterDynamicResources}]}"),
		"DynamicResources must be disabled":           strings.NewReplacer("{name: DynamicResources}, ", "", "{name: MusterDynamicResources, weight: 2}", "", "{name: MusterDynamicResources}", "").Replace(deployed),
		`unknown field "recheck"`:                     withArgs(gangsName, "{recheck: 1m}"),
		"recheckInterval is 0s":                       withArgs(gangsName, "{recheckInterval: 0s}"),
		`unknown field "hardBudget"`:                  withArgs(gangsName, "{profiles: [{name: default, hardBudget: true}]}"),
		"filterTimeout":                               withArgs(devicesName, "{filterTimeout: -1s}"),
	} {
		_, err := newScheduler(t, configuration)
		assert.ErrorContains(t, err, want)
	}
}
