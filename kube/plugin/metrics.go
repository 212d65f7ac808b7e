package plugin

import (
	"sync"

	basemetrics "k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

var (
	decisionDuration = basemetrics.NewHistogramVec(&basemetrics.HistogramOpts{
		Subsystem:      metrics.SchedulerSubsystem,
		Name:           "muster_decision_duration_seconds",
		Help:           "Time that muster took to bring its snapshot up to date and decide one attempt at a pod group, by result and profile.",
		Buckets:        basemetrics.ExponentialBuckets(0.0001, 2, 18),
		StabilityLevel: basemetrics.ALPHA,
	}, []string{"result", "profile"})

	fallbacks = basemetrics.NewCounterVec(&basemetrics.CounterOpts{
		Subsystem:      metrics.SchedulerSubsystem,
		Name:           "muster_fallbacks_total",
		Help:           "Number of attempts at a pod group that muster left to the stock plugins, by reason and profile.",
		StabilityLevel: basemetrics.ALPHA,
	}, []string{"reason", "profile"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(decisionDuration, fallbacks) })
)
