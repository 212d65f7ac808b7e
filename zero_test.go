package muster_test

import (
	"context"
	"reflect"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster"
	"github.com/muster/muster/dra"
	"github.com/muster/muster/fleet"
	"github.com/muster/muster/gang"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/gang/score/learn"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/profile"
	"github.com/muster/muster/snapshot"
	"github.com/muster/muster/topology"
)

// arguments returns each value that a parameter is tried with: zero, and for a pointer
// also one to a zero value.
func arguments(t reflect.Type) []reflect.Value {
	switch {
	case t == reflect.TypeFor[context.Context]():
		return []reflect.Value{reflect.ValueOf(context.Background())}
	case t.Kind() == reflect.Pointer:
		return []reflect.Value{reflect.Zero(t), reflect.New(t.Elem())}
	default:
		return []reflect.Value{reflect.Zero(t)}
	}
}

// callWithZeros calls f with every combination of arguments, and drains any iterator.
func callWithZeros(t *testing.T, name string, f reflect.Value, given ...reflect.Value) {
	t.Helper()
	if n := len(given); n < f.Type().NumIn() && (!f.Type().IsVariadic() || n < f.Type().NumIn()-1) {
		for _, argument := range arguments(f.Type().In(n)) {
			callWithZeros(t, name, f, append(given[:n:n], argument)...)
		}
		return
	}
	assert.NotPanics(t, func() {
		for _, result := range f.Call(given) {
			if result.Kind() == reflect.Func && result.Type().CanSeq() {
				for item := range result.Seq() {
					require.True(t, item.IsValid())
				}
			}
		}
	}, "%s%v", name, given)
}

func TestNilAndZeroValuesNeverPanic(t *testing.T) {
	for _, f := range []any{
		muster.New, muster.NewQueue, muster.Verify, gang.New, gang.Prepare, preempt.New, profile.New, topology.Cluster, topology.Tightest,
		snapshot.New, snapshot.NewShared, snapshot.MatchLabels, snapshot.IntAttribute, snapshot.StringAttribute,
		dra.New, dra.Driver, dra.Func, dra.AttributeIs, dra.AttributeAtLeast, dra.AttributeAtMost, dra.CapacityAtLeast, dra.DefaultPreference,
		fleet.New, learn.New, learn.Load, learn.Factory, score.Cleanest, score.Efficient, score.NewFragmentation,
	} {
		callWithZeros(t, runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name(), reflect.ValueOf(f))
	}
	for _, receiver := range []any{
		new(muster.Scheduler), new(muster.Queue), new(muster.Result), new(gang.Solver), new(gang.Prepared), new(gang.Explanation),
		new(preempt.Preemptor), new(profile.Set), new(dra.Allocator), new(dra.Conflict), new(topology.Domain), new(topology.Path),
		new(score.Node), score.Pack{}, score.Spread{}, score.Sum{{Node: score.Pack{}, Domain: score.Spread{}}},
		new(score.Device), score.BestFit{}, score.ByLabel{}, score.Consolidate{}, score.Forecast{}, new(score.Fragmentation), new(learn.Model),
		new(fleet.Fleet), fleet.Capacity{}, fleet.Cost{"": nil}, fleet.Locality(nil),
		new(snapshot.Snapshot), new(snapshot.Shared), new(snapshot.Pod), new(snapshot.PodGroup), new(snapshot.Workload), new(snapshot.DisruptionBudget),
		new(snapshot.Constraints), new(snapshot.ClaimSpec), new(snapshot.Device), new(snapshot.Error), new(snapshot.Topology), new(snapshot.Quantity),
		snapshot.NodeTerms{{}}, snapshot.NodeTerm{Name: snapshot.Selector{{}}}, snapshot.Selector{{}}, snapshot.HostPort{},
	} {
		value := reflect.ValueOf(receiver)
		for i := range value.NumMethod() {
			callWithZeros(t, value.Type().String()+"."+value.Type().Method(i).Name, value.Method(i))
		}
	}
}

func TestZeroValuesAreTheDefaults(t *testing.T) {
	want := schedule(t, muster.Options{}, urgent(2))
	for _, scheduler := range []fleet.Scheduler{new(muster.Scheduler), new(profile.Set)} {
		group, err := gang.Prepare(want.Plan.Group)
		require.NoError(t, err)
		got, err := scheduler.SchedulePrepared(context.Background(), oneTaken(t), group)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
