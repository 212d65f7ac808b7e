package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/log"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	provisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// askKarpenter times NewScheduler and Solve. It has one NodePool of all offers and, if some families
// are preferred, one of those with a higher weight.
func askKarpenter(ctx context.Context, p problem, preferred []string) (answer, error) {
	ctx = options.ToContext(log.IntoContext(ctx, logr.Discard()), &options.Options{})
	var pools []*v1.NodePool
	instanceTypes := map[string][]*cloudprovider.InstanceType{}
	addPool := func(name string, weight int32, takes func(family string) bool) {
		pool := &v1.NodePool{Spec: v1.NodePoolSpec{Weight: &weight}}
		pool.Name, pool.Spec.Template.Spec.NodeClassRef = name, &v1.NodeClassReference{Group: "example.com", Kind: "NodeClass", Name: "default"}
		pools = append(pools, pool)
		for _, o := range p.offers {
			if family, _, _ := strings.Cut(o.Metadata.Name, "."); takes(family) {
				instanceTypes[name] = append(instanceTypes[name], instanceType(o))
			}
		}
	}
	if preferred != nil {
		addPool("preferred", 2, func(family string) bool { return slices.Contains(preferred, family) })
	}
	addPool("all", 1, func(string) bool { return true })

	pods := make([]*corev1.Pod, len(p.pods))
	for i, pod := range p.pods {
		pods[i] = pod.DeepCopy()
		pods[i].UID = types.UID(pod.Name)
	}
	client := fake.NewFakeClient()
	cluster := state.NewCluster(clock.RealClock{}, client, nil)
	topology, err := provisioning.NewTopology(ctx, client, cluster, nil, pools, instanceTypes, pods)
	if err != nil {
		return answer{}, err
	}

	runtime.GC()
	start := cpuTime()
	recorder := events.NewRecorder(&record.FakeRecorder{})
	results, err := provisioning.NewScheduler(ctx, client, pools, cluster, nil, topology, instanceTypes, nil, recorder, clock.RealClock{}, nil, nil).Solve(ctx, pods)
	a := answer{nodes: len(results.NewNodeClaims), took: cpuTime() - start}
	if err != nil {
		return a, err
	}
	if len(results.PodErrors) > 0 {
		return a, fmt.Errorf("%d pods have no node", len(results.PodErrors))
	}
	for _, claim := range results.NewNodeClaims {
		cheapest := math.Inf(1)
		for _, t := range claim.InstanceTypeOptions {
			cheapest = min(cheapest, t.Offerings[0].Price)
		}
		a.price += cheapest
	}
	return a, nil
}

// instanceType returns an offer as one with a single offering, on demand.
func instanceType(o offer) *cloudprovider.InstanceType {
	is := func(key, value string) *scheduling.Requirement {
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, value)
	}
	where := []*scheduling.Requirement{is(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand), is(corev1.LabelTopologyZone, "a")}
	return &cloudprovider.InstanceType{
		Name:         o.Metadata.Name,
		Requirements: scheduling.NewRequirements(append(slices.Clone(where), is(corev1.LabelInstanceTypeStable, o.Metadata.Name))...),
		Offerings:    cloudprovider.Offerings{{Requirements: scheduling.NewRequirements(where...), Price: o.Spec.Price, Available: true}},
		Capacity:     o.Spec.Template.Status.Allocatable,
		Overhead:     &cloudprovider.InstanceTypeOverhead{},
	}
}
