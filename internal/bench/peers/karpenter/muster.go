package main

import (
	"context"
	"fmt"
	"runtime"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/capacity"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// askMuster times the making of its groups and offers, and Grow with the default options.
func askMuster(ctx context.Context, p problem) (_ answer, bound float64, err error) {
	runtime.GC()
	start := cpuTime()
	var groups []*snapshot.PodGroup
	for _, pod := range p.pods {
		member := snapshot.Pod{Name: pod.Name, Requests: resources(pod.Spec.Containers[0].Resources.Requests)}
		groups = append(groups, &snapshot.PodGroup{Namespace: pod.Namespace, Pods: []snapshot.Pod{member}})
	}
	var offers []capacity.Offer
	for _, o := range p.offers {
		node := snapshot.Node{Labels: o.Spec.Template.Labels, Allocatable: resources(o.Spec.Template.Status.Allocatable)}
		offers = append(offers, capacity.Offer{Name: o.Metadata.Name, Price: o.Spec.Price, Template: node})
	}
	result, err := capacity.Grow(ctx, nil, groups, offers, capacity.Options{})
	a := answer{price: result.Price, took: cpuTime() - start}
	if err != nil {
		return a, 0, err
	}
	if result.Verdict != gang.Scheduled {
		return a, 0, fmt.Errorf("the verdict is %s", result.Verdict)
	}
	for _, purchase := range result.Added {
		a.nodes += purchase.Units
	}
	return a, result.LowerBound, result.Verify(nil)
}

func resources(list corev1.ResourceList) snapshot.Resources {
	amounts := snapshot.Resources{}
	for name, quantity := range list {
		amounts[string(name)] = quantity.Value()
		if name == corev1.ResourceCPU {
			amounts[snapshot.CPU] = quantity.MilliValue()
		}
	}
	return amounts
}
