package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/google/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errLostLease = errors.New("lost the lease")

// whileLeading waits for the lease, and runs work until ctx ends or the lease is lost.
//
// A rival may lead once it has seen no renewal for the lease's duration, which cannot be sooner
// than that after the last renewal was sent. Work is stopped at four fifths of that time, however
// long any request hangs. The elector's own deadline begins only with an answer, and its
// ReleaseOnCancel would give up the lease before work had stopped.
func whileLeading(ctx context.Context, config *rest.Config, o options, work func(context.Context) error) error {
	if o.leaseDuration < time.Second || o.leaseDuration%time.Second != 0 {
		return errors.New("--lease-duration: must be one or more whole seconds")
	}
	renewDeadline := o.leaseDuration * 2 / 3
	// This lock has a client of its own, whose requests time out and do not queue behind bindings.
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, o.leaseNamespace, o.name,
		resourcelock.ResourceLockConfig{Identity: uuid.NewString()}, config, renewDeadline)
	if err != nil {
		return err
	}
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	expiry := time.AfterFunc(math.MaxInt64, func() { stop(errLostLease) })
	defer expiry.Stop()

	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          timedLock{lock, expiry, o.leaseDuration * 4 / 5},
		LeaseDuration: o.leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   min(2*time.Second, renewDeadline/5),
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() { stop(errLostLease) },
		},
	})
	if err != nil {
		return err
	}
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() { elector.Run(electing); close(resigned) }()

	select {
	case <-working.Done():
	case <-elected:
		err = work(working)
	}
	cause := context.Cause(working)
	resign()
	<-resigned
	if errors.Is(cause, errLostLease) {
		return cause
	}
	if err := release(context.WithoutCancel(ctx), lock); err != nil {
		slog.Warn("the lease is left to expire", "error", err)
	}
	if cause != nil { // a signal
		return nil
	}
	return err
}

// A timedLock puts off a timer each time that it has been taken or renewed.
type timedLock struct {
	resourcelock.Interface
	expiry *time.Timer
	term   time.Duration // from when the request was made
}

func (l timedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.extend(record, l.Interface.Create(ctx, record))
}

func (l timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.extend(record, l.Interface.Update(ctx, record))
}

func (l timedLock) extend(record resourcelock.LeaderElectionRecord, err error) error {
	if err == nil {
		l.expiry.Reset(l.term - time.Since(record.RenewTime.Time))
	}
	return err
}

// release lets a standby lead at once, if the lease is ours.
func release(ctx context.Context, lock resourcelock.Interface) error {
	record, _, err := lock.Get(ctx)
	if err != nil {
		return fmt.Errorf("reading it: %w", err)
	}
	if record.HolderIdentity != lock.Identity() {
		return nil
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	return lock.Update(ctx, *record)
}
