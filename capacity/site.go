package capacity

import (
	"cmp"
	"slices"

	"github.com/muster/muster/internal/fingerprint"
	"github.com/muster/muster/internal/ledger"
	"github.com/muster/muster/internal/pack"
	"github.com/muster/muster/snapshot"
)

// A site is a node of the cluster, or one that stands for all those of an offer.
type site struct {
	*snapshot.Node
	slot  ledger.Slot
	offer *offer // nil for one of the cluster
	room  pack.Node
}

func (s *site) isIn(domains map[string]string) bool {
	for key, want := range domains {
		if value, ok := s.Labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// owns reports whether each unit that the site stands for is a new domain of some keys.
func (s *site) owns(keys []string) bool { return s.offer != nil && s.offer.owns(keys) }

// spans reports whether the site is in a domain of each key.
func (s *site) spans(keys []string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		_, ok := s.Labels[key]
		return !ok
	})
}

// domain returns a text that is equal for the sites that agree on some keys, be it by lacking them.
func (s *site) domain(keys []string) string {
	var text []byte
	for _, key := range keys {
		value, ok := s.Labels[key]
		text = fingerprint.AppendString(fingerprint.AppendBool(text, ok), value)
	}
	return string(text)
}

func byPrice(a, b *site) int { return cmp.Compare(a.offer.price, b.offer.price) }
