// Package differential compares muster with kube-scheduler on seeded random cases.
// It has only tests. docs/peers.md lists the kinds of difference that they accept.
package differential
