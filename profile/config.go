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
	"github.com/muster/muster/fleet"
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

// A built is a profile that is ready for use.
type built struct {
	scheduler *muster.Scheduler
	clusters  []fleet.Scorer
}

func (p profile) build(options muster.Options, policies map[string]Factory) (b built, err error) {
	options.Gang.Budget = cmp.Or(p.Budget, options.Gang.Budget)
	options.Gang.Enforced = slices.Concat(options.Gang.Enforced, p.Enforced)
	options.NoPreempt = *cmp.Or(p.NoPreempt, &options.NoPreempt)
	options.PreemptUndecided = *cmp.Or(p.PreemptUndecided, &options.PreemptUndecided)
	options.Preempt.HardBudgets = *cmp.Or(p.HardBudgets, &options.Preempt.HardBudgets)
	options.Preempt.Relocate = *cmp.Or(p.Relocate, &options.Preempt.Relocate)

	var nodes, domains score.Sum
	for i, s := range p.Scorers {
		policy, err := s.policy(policies)
		if err != nil {
			return built{}, invalid(fmt.Sprintf("profile %q", p.Name), fmt.Sprintf("scorers[%d]", i), "%v", err)
		}
		term := score.Term{Weight: 1, Node: policy.Node, Domain: policy.Domain}
		if s.Weight != nil {
			term.Weight = *s.Weight
		}
		if term.Weight == 0 { // switched off
			continue
		}
		if policy.Node != nil {
			nodes = append(nodes, term)
		}
		if policy.Domain != nil {
			domains = append(domains, term)
		}
		if policy.Cluster != nil {
			b.clusters = append(b.clusters, policy.Cluster)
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
	b.scheduler = muster.New(options)
	return b, nil
}

func (s scorer) policy(policies map[string]Factory) (Policy, error) {
	factory := policies[s.Name]
	if factory == nil {
		return Policy{}, fmt.Errorf("%q is not one of %s", s.Name, strings.Join(slices.Sorted(maps.Keys(policies)), ", "))
	}
	policy, err := factory(func(into any) error {
		if len(s.Settings) == 0 {
			return nil
		}
		return decode(s.Settings, into)
	})
	switch {
	case err != nil:
		return Policy{}, fmt.Errorf("%s: %w", s.Name, err)
	case s.Weight != nil && policy.Cluster != nil && policy.Node == nil && policy.Domain == nil:
		return Policy{}, fmt.Errorf("%s takes no weight: clusters are ranked by one scorer after another", s.Name)
	default:
		return policy, nil
	}
}
