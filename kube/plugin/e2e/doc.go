// Package e2e tests muster-scheduler, and kube-scheduler beside it, as processes on a real API server.
// scripts/plugin-test builds them all and runs it.
//
// No controller or kubelet runs, so a test itself makes claims, binds volumes and removes victims.
package e2e
