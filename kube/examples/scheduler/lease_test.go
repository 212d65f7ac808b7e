package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// A leaseServer keeps one lease as it was sent. It opens no connection, so a test can use a fake clock.
type leaseServer struct {
	mu          sync.Mutex
	lease       string
	contentType string
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// config leads to s. The delay, which may be called at any request, says whether that arrives and
// how long its answer takes.
func (s *leaseServer) config(delay func() (arrives bool, answer time.Duration)) *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		arrives, answer := delay()
		s.mu.Lock()
		if arrives && r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			s.lease, s.contentType = string(body), r.Header.Get("Content-Type")
		}
		response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {s.contentType}}, Body: io.NopCloser(strings.NewReader(s.lease))}
		if s.lease == "" {
			response.StatusCode, response.Header = http.StatusNotFound, nil
		}
		s.mu.Unlock()
		select {
		case <-r.Context().Done():
			return nil, net.ErrClosed
		case <-time.After(answer):
			return response, nil
		}
	})}
}

func prompt() (bool, time.Duration) { return true, 0 }

func TestTwoLeadersNeverOverlap(t *testing.T) {
	for name, lastAnswer := range map[string]time.Duration{"requests hang": 0, "and the last answer is late": 4900 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o, server, start := options{name: "muster", leaseNamespace: "ns", leaseDuration: 15 * time.Second}, new(leaseServer), time.Now()
				var lastRenewal, stopped, succeeded time.Duration
				failing := server.config(func() (bool, time.Duration) {
					if lastRenewal > 0 {
						return false, time.Hour
					}
					if time.Since(start) >= time.Minute {
						lastRenewal = time.Since(start)
						return true, lastAnswer
					}
					return prompt()
				})
				var leader sync.WaitGroup
				leader.Go(func() {
					assert.ErrorIs(t, whileLeading(t.Context(), failing, o, func(ctx context.Context) error {
						<-ctx.Done()
						stopped = time.Since(start)
						return ctx.Err()
					}), errLostLease)
				})
				time.Sleep(time.Second)
				require.NoError(t, whileLeading(t.Context(), server.config(prompt), o, func(context.Context) error {
					succeeded = time.Since(start)
					return nil
				}))
				leader.Wait()
				assert.Equal(t, lastRenewal+12*time.Second, stopped)
				assert.GreaterOrEqual(t, succeeded, lastRenewal+15*time.Second)
			})
		})
	}
}

func TestTheLeaseIsReleasedOnceWorkHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, server, start := options{name: "muster", leaseNamespace: "ns", leaseDuration: time.Hour}, new(leaseServer), time.Now()
		ctx, signal := context.WithCancel(t.Context())
		var leader sync.WaitGroup
		leader.Go(func() {
			assert.NoError(t, whileLeading(ctx, server.config(prompt), o, func(ctx context.Context) error {
				signal()
				time.Sleep(time.Minute)
				return ctx.Err()
			}))
		})
		time.Sleep(time.Second)
		require.NoError(t, whileLeading(t.Context(), server.config(prompt), o, func(context.Context) error { return nil }))
		leader.Wait()
		assert.WithinRange(t, time.Now(), start.Add(time.Minute), start.Add(time.Minute+5*time.Second))
	})
}

func TestALeaseLastsWholeSeconds(t *testing.T) {
	require.ErrorContains(t, whileLeading(t.Context(), nil, options{leaseDuration: 1500 * time.Millisecond}, nil), "--lease-duration")
}
