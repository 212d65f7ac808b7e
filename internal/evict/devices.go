package evict

import (
	"encoding/binary"

	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/solve"
)

// deviceSteps is about what it takes to ask the devices of a node one question
// with some of its pods gone.
const deviceSteps = 4000

// findTies learns which claims could be met by devices that pods on other nodes hold.
func (s *selector) findTies() {
	if s.Devices == nil || s.Devices.Insular() || len(s.ceilings) == 1 {
		return
	}
	fork := s.base.Fork()
	for r := range ledger.Read(s.base).Pods() {
		if r.Pod.Priority < s.Source.Priority && !s.Needs(r.Pod) && s.HasDevices(r.Pod) && s.meter.Tick(2*releaseSteps) {
			fork.Release(r.Namespace, r.Name)
		}
	}
	s.on(fork, s.request.Engine.OpenUnordered, func(search *solve.Search) { s.ties = search.Devices })
}

// serves reports whether the devices of h might hold a pattern once the chosen
// tenants are gone. Claims that other nodes can affect are taken to fit, and so is
// whatever the budget leaves in doubt.
func (s *selector) serves(h *host, pattern []int, gone func(*tenant) bool) bool {
	var key []byte
	claiming := false
	for shape, n := range pattern {
		key, claiming = binary.AppendUvarint(key, uint64(n)), claiming || n > 0 && s.Shapes[shape].Claiming()
	}
	if !claiming {
		return true
	}
	var leaving []*tenant
	for i := range h.tenants {
		if t := &h.tenants[i]; t.holder && gone(t) {
			key, leaving = binary.AppendUvarint(key, uint64(i)), append(leaving, t)
		}
	}
	served, known := h.served[string(key)]
	if known {
		return served
	}
	holds := func(search *solve.Search) {
		if s.ties != nil {
			search.Devices.AdoptTies(s.ties)
		}
		served = search.Devices.HoldsLocally(h.slot, pattern) || !search.Devices.Sure()
	}
	if len(leaving) == 0 {
		holds(s.Search)
	} else {
		fork, node := s.base.Fork(), s.Table.Name(h.slot)
		for _, t := range leaving {
			for _, pod := range t.Pods {
				if pod.Node == node {
					fork.Release(pod.Namespace, pod.Name)
				}
			}
		}
		s.meter.Spend(deviceSteps + 2*releaseSteps*len(leaving))
		served = true // unless the search gets to say
		s.on(fork, s.request.Engine.OpenUnordered, holds)
	}
	if h.served == nil {
		h.served = map[string]bool{}
	}
	h.served[string(key)] = served
	return served
}
