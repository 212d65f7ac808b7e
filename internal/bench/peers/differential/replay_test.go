package differential

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/muster/muster/internal/bench/peers/object"
	"github.com/muster/muster/internal/bench/peers/upstream"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

// A replay puts a plan of muster's to kube-scheduler. Each claim is narrowed to the
// devices that muster chose, so that upstream judges that choice and makes none.
type replay struct {
	t         *testing.T
	scheduler *upstream.Scheduler
	cluster   object.Cluster
	gang      object.Gang
	plan      snapshot.Plan
	// unmet has the allocations that are not yet made, by claim. Those for extended
	// resources have no claim, and go by pod.
	unmet, extended map[string]*resourcev1.AllocationResult
}

// versions makes each update of a claim newer than the last.
var versions atomic.Int64

func newReplay(t *testing.T, scheduler *upstream.Scheduler, cluster object.Cluster, gang object.Gang, loaded *kube.Cluster, plan snapshot.Plan) *replay {
	t.Helper()
	if len(plan.Volumes) > 0 {
		scheduler = start(t, withVolumes(t, cluster, gang, plan))
	}
	r := &replay{t, scheduler, cluster, gang, plan, map[string]*resourcev1.AllocationResult{}, map[string]*resourcev1.AllocationResult{}}
	allocations, err := loaded.Allocations(plan)
	require.NoError(t, err)
	for i, a := range allocations {
		if a.Claim == "" {
			r.extended[plan.Claims[i].Pod] = &a.Result
		} else {
			r.unmet[a.Claim] = &a.Result
		}
	}
	return r
}

// run makes each binding in turn, and returns why upstream refuses one.
func (r *replay) run() error {
	require.NoError(r.t, r.scheduler.Declare(r.gang))
	require.NoError(r.t, r.scheduler.Refresh())
	for _, binding := range r.plan.Bindings {
		if err := r.accepts(binding); err != nil {
			return err
		}
		pod := r.pod(binding)
		for _, claim := range r.unmetClaims(pod) {
			claim.Status.Allocation = r.unmet[claim.Name]
			r.update(claim)
			delete(r.unmet, claim.Name)
		}
		if result := r.extended[pod.Name]; result != nil {
			require.NoError(r.t, r.scheduler.HoldExtended(pod, result))
		}
		require.NoError(r.t, r.scheduler.AddPod(object.Running(pod, binding.Node)))
		require.NoError(r.t, r.scheduler.Refresh())
	}
	return nil
}

// accepts returns why upstream refuses a binding with its devices. It changes nothing.
func (r *replay) accepts(binding snapshot.Binding) error {
	pod := r.pod(binding)
	claims := r.unmetClaims(pod)
	for _, claim := range claims {
		r.update(narrowed(claim, r.unmet[claim.Name].Devices.Results))
		defer r.update(claim)
	}
	results, err := r.scheduler.Allocate(r.t.Context(), pod, binding.Node, claims)
	if err != nil {
		return fmt.Errorf("%s on %s: %w", pod.Name, binding.Node, err)
	}
	for i, claim := range claims {
		if theirs, ours := r.describe(results[i]), r.describe(r.unmet[claim.Name]); theirs != ours {
			return fmt.Errorf("%s gets %s, and not %s", claim.Name, theirs, ours)
		}
	}
	return nil
}

func (r *replay) pod(binding snapshot.Binding) *corev1.Pod {
	return r.gang.Pods[slices.IndexFunc(r.gang.Pods, func(pod *corev1.Pod) bool { return pod.Name == binding.Pod })]
}

// unmetClaims returns copies.
func (r *replay) unmetClaims(pod *corev1.Pod) (claims []*resourcev1.ResourceClaim) {
	for _, claim := range object.Only[*resourcev1.ResourceClaim](r.cluster.Others) {
		if r.unmet[claim.Name] != nil && lists(pod, claim) {
			claims = append(claims, claim.DeepCopy())
		}
	}
	return claims
}

// lists relies on each entry of a generated pod having the name of its claim.
func lists(pod *corev1.Pod, claim *resourcev1.ResourceClaim) bool {
	return slices.ContainsFunc(pod.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool { return entry.Name == claim.Name })
}

func (r *replay) update(claim *resourcev1.ResourceClaim) {
	claim = claim.DeepCopy()
	claim.ResourceVersion = strconv.FormatInt(1+versions.Add(1), 10)
	require.NoError(r.t, r.scheduler.UpdateClaim(claim))
}

// describe gives all of an allocation that bears on what fits later.
func (r *replay) describe(result *resourcev1.AllocationResult) string {
	var parts []string
	for _, d := range result.Devices.Results {
		consumed := map[resourcev1.QualifiedName]int64{}
		for name, amount := range d.ConsumedCapacity {
			consumed[name] = amount.MilliValue()
		}
		admin := d.AdminAccess != nil && *d.AdminAccess
		parts = append(parts, fmt.Sprintf("%s=%s/%s/%s admin=%t share=%t %v", d.Request, d.Driver, d.Pool, d.Device, admin, d.ShareID != nil, consumed))
	}
	for _, node := range r.cluster.Nodes {
		reached := result.NodeSelector == nil
		if !reached {
			selector, err := nodeaffinity.NewNodeSelector(result.NodeSelector)
			require.NoError(r.t, err)
			reached = selector.Match(node)
		}
		if reached {
			parts = append(parts, "on "+node.Name)
		}
	}
	slices.Sort(parts)
	return fmt.Sprintf("%q", parts)
}

// narrowed returns a claim whose requests select only the devices that results give
// them. One for all devices is left alone if it has any, since narrowing it would
// hide those that are missing.
func narrowed(claim *resourcev1.ResourceClaim, results []resourcev1.DeviceRequestAllocationResult) *resourcev1.ResourceClaim {
	narrow := func(request string, mode resourcev1.DeviceAllocationMode, selectors *[]resourcev1.DeviceSelector) {
		var uuids []string
		for _, d := range results {
			if d.Request == request {
				uuids = append(uuids, strconv.Quote(object.DeviceUUID(d.Driver, d.Pool, d.Device)))
			}
		}
		if mode != resourcev1.DeviceAllocationModeAll || uuids == nil {
			among := fmt.Sprintf(`device.attributes["example.com"].uuid in [%s]`, strings.Join(uuids, ", "))
			*selectors = append(object.Selectors(among), *selectors...)
		}
	}
	claim = claim.DeepCopy()
	for _, request := range claim.Spec.Devices.Requests {
		if request.Exactly != nil {
			narrow(request.Name, request.Exactly.AllocationMode, &request.Exactly.Selectors)
		}
		for i, sub := range request.FirstAvailable {
			narrow(request.Name+"/"+sub.Name, sub.AllocationMode, &request.FirstAvailable[i].Selectors)
		}
	}
	return claim
}
