// Package kueuequota has a differential test of muster's queues against Kueue's own cache. It is
// apart from package differential so that it does not compile kube-scheduler.
package kueuequota
