package profile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster"
	"github.com/muster/muster/gang/score"
	"github.com/muster/muster/snapshot"
)

// version is that of the format.
const version = 1

type config struct {
	Version  int       `json:"version"`
	Profiles []profile `json:"profiles"`
}

type profile struct {
	Name     string   `json:"name"`
	Scorers  []scorer `json:"scorers"`
	Budget   int64    `json:"budget"`
	Enforced []string `json:"enforced"`
	// Nil leaves the base option as it is.
	NoPreempt        *bool `json:"noPreempt"`
	PreemptUndecided *bool `json:"preemptUndecided"`
	HardBudgets      *bool `json:"hardBudgets"`
	Relocate         *bool `json:"relocate"`
}

type scorer struct {
	Name     string          `json:"name"`
	Weight   *int32          `json:"weight"`
	Settings json.RawMessage `json:"settings"`
}

func invalid(object, field, format string, args ...any) error {
	return &snapshot.Error{Code: snapshot.ErrInvalid, Object: object, Field: field, Detail: fmt.Sprintf(format, args...)}
}

// decode reads one JSON value, and refuses fields that into does not have.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more after the first JSON value")
	}
	return nil
}

func parse(data []byte) (c config, err error) {
	err = decode(bytes.TrimPrefix(data, []byte("\ufeff")), &c)
	switch {
	// A later version is the cause of any field that is not known here.
	case c.Version > version || err == nil && c.Version != version:
		return c, invalid("profiles", "version", "is %d, and must be %d", c.Version, version)
	case err != nil:
		return c, invalid("profiles", "", "cannot be read as JSON: %v", err)
	}
	for i, p := range c.Profiles {
		if p.Name == "" || slices.ContainsFunc(c.Profiles[:i], func(other profile) bool { return other.Name == p.Name }) {
			return c, invalid("profiles", fmt.Sprintf("profiles[%d].name", i), "%q is empty or is used twice", p.Name)
		}
	}
	return c, nil
}

func (p profile) options(options muster.Options, policies map[string]Factory) (muster.Options, error) {
	options.Gang.Budget = cmp.Or(p.Budget, options.Gang.Budget)
	options.Gang.Enforced = slices.Concat(options.Gang.Enforced, p.Enforced)
	options.NoPreempt = *cmp.Or(p.NoPreempt, &options.NoPreempt)
	options.PreemptUndecided = *cmp.Or(p.PreemptUndecided, &options.PreemptUndecided)
	options.Preempt.HardBudgets = *cmp.Or(p.HardBudgets, &options.Preempt.HardBudgets)
	options.Preempt.Relocate = *cmp.Or(p.Relocate, &options.Preempt.Relocate)

	var nodes, domains score.Sum
	for i, s := range p.Scorers {
		term, err := s.term(policies)
		if err != nil {
			return options, invalid(fmt.Sprintf("profile %q", p.Name), fmt.Sprintf("scorers[%d]", i), "%v", err)
		}
		if term.Node != nil {
			nodes = append(nodes, term.Term)
		}
		if term.Domain != nil {
			domains = append(domains, term.Term)
		}
		if term.allocator != nil {
			options.Gang.Allocator = term.allocator
		}
	}
	// A scorer on its own needs no weight, and a built-in one then keeps its fast path.
	if len(nodes) == 1 && nodes[0].Weight > 0 {
		options.Gang.NodeScorer = nodes[0].Node
	} else if len(nodes) > 0 {
		options.Gang.NodeScorer = nodes
	}
	if len(domains) == 1 && domains[0].Weight > 0 {
		options.Gang.DomainScorer = domains[0].Domain
	} else if len(domains) > 0 {
		options.Gang.DomainScorer = domains
	}
	return options, nil
}

func (s scorer) term(policies map[string]Factory) (term, error) {
	factory := policies[s.Name]
	if factory == nil {
		return term{}, fmt.Errorf("%q is not one of %s", s.Name, strings.Join(slices.Sorted(maps.Keys(policies)), ", "))
	}
	policy, err := factory(func(into any) error {
		if len(s.Settings) == 0 {
			return nil
		}
		return decode(s.Settings, into)
	})
	if err != nil {
		return term{}, fmt.Errorf("%s: %w", s.Name, err)
	}
	t := term{score.Term{Weight: 1, Node: policy.Node, Domain: policy.Domain}, policy.Allocator}
	if s.Weight != nil {
		t.Weight = *s.Weight
	}
	return t, nil
}
