package main

import (
	"encoding/json"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/preempt"
	"github.com/muster/muster/snapshot"
)

// jsonPlan is the output of -o json. Fields may be added, and never renamed.
type jsonPlan struct {
	Groups  []jsonGroup   `json:"groups"`
	Queues  []queueReport `json:"queues,omitempty"`
	Summary *totals       `json:"summary"`
}

type jsonGroup struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Result    string        `json:"result"`
	Message   string        `json:"message"`
	Bindings  []jsonBinding `json:"bindings,omitempty"`
	Claims    []jsonClaim   `json:"claims,omitempty"`
	Volumes   []jsonVolume  `json:"volumes,omitempty"`

	// The leaves of a composite are one decision, and each that has bindings
	// repeats its victims and moves.
	Victims    []jsonVictim    `json:"victims,omitempty"`
	WaitFor    []jsonEviction  `json:"waitFor,omitempty"`
	Preemption *jsonPreemption `json:"preemption,omitempty"`
	*jsonMoves

	// Each leaf of a composite repeats these too.
	Refusal   *jsonRefusal    `json:"refusal,omitempty"`
	BlockedBy *jsonBlocker    `json:"blockedBy,omitempty"`
	Explain   *jsonNodeReport `json:"explain,omitempty"`

	Optional    bool           `json:"optional,omitempty"`
	Optimal     bool           `json:"optimal,omitempty"`
	Interrupted bool           `json:"interrupted,omitempty"`
	Enforced    []string       `json:"enforced,omitempty"`
	Condition   *jsonCondition `json:"condition,omitempty"`

	// The leaves of a composite are one decision, and each repeats its times and work.
	Seconds        *float64  `json:"seconds,omitempty"`
	PrepareSeconds *float64  `json:"prepareSeconds,omitempty"`
	Work           *jsonWork `json:"work,omitempty"`
}

type jsonWork struct {
	Steps    int64 `json:"steps"`
	Counts   int   `json:"counts"`
	Attempts int   `json:"attempts"`
	Searches int   `json:"searches"`
	Tiers    int   `json:"tiers"`
}

type jsonBinding struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
}

type jsonClaim struct {
	Pod     string       `json:"pod,omitempty"` // empty for a claim of the group
	Name    string       `json:"name"`
	Devices []jsonDevice `json:"devices"`
}

type jsonDevice struct {
	Request          string            `json:"request"`
	Driver           string            `json:"driver"`
	Pool             string            `json:"pool"`
	Device           string            `json:"device"`
	AdminAccess      bool              `json:"adminAccess,omitempty"`
	ConsumedCapacity map[string]string `json:"consumedCapacity,omitempty"`
}

type jsonEviction struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Node      string `json:"node"`
}

type jsonVictim struct {
	jsonEviction
	Priority int32    `json:"priority"`
	For      []string `json:"for,omitempty"`
	MoveTo   string   `json:"moveTo,omitempty"`
}

type jsonPreemption struct {
	Cost       jsonCost `json:"cost"`
	LowerBound jsonCost `json:"lowerBound"`
	Least      bool     `json:"least"`
}

type jsonCost struct {
	Violations      int   `json:"violations"`
	HighestPriority int32 `json:"highestPriority"`
	Pods            int   `json:"pods"`
	PrioritySum     int64 `json:"prioritySum"`
}

// jsonCondition leaves out the message, which is the group's, and the time,
// which would make equal plans differ.
type jsonCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

func printJSON(out printer, decisions []*decision, queues []queueReport, sum *totals, opts *options) error {
	plan := newJSONPlan(decisions, sum, opts)
	plan.Queues = queues
	return printIndented(out, plan)
}

func printIndented(out printer, report any) error {
	text, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	out.lines(string(text))
	return nil
}

func newJSONPlan(decisions []*decision, sum *totals, opts *options) jsonPlan {
	plan := jsonPlan{Groups: []jsonGroup{}, Summary: sum}
	for _, d := range decisions {
		for i := range d.outcomes {
			g := newJSONGroup(&d.outcomes[i], &d.result)
			if d.outcomes[i].Err == nil && d.result.Verdict != muster.Scheduled {
				g.Refusal = newJSONRefusal(&d.result.Explanation)
				g.Refusal.NearestNode = newJSONFit(d.nearest)
				g.Refusal.NearestOffer = newJSONFit(d.nearestOffer)
			}
			if d.moves != nil && len(g.Bindings) > 0 {
				g.jsonMoves = newJSONMoves(d.moves)
			}
			g.Explain, g.BlockedBy = newJSONNodeReport(d.onNode), d.blocker
			if opts.timing {
				g.Seconds, g.PrepareSeconds = new(d.deciding.Seconds()), new(d.preparing.Seconds())
				w := d.result.Work
				g.Work = &jsonWork{w.Steps, w.Counts, w.Attempts, w.Searches, w.Tiers}
			}
			plan.Groups = append(plan.Groups, g)
		}
	}
	return plan
}

func newJSONGroup(o *kube.Outcome, result *muster.Result) jsonGroup {
	g := jsonGroup{
		Namespace:   o.Namespace,
		Name:        o.Name,
		Result:      resultOf(o),
		Message:     o.Message,
		Optional:    o.Optional,
		Optimal:     result.Optimal && len(o.Bindings) > 0,
		Interrupted: result.Interrupted,
		Enforced:    result.Enforced,
		Volumes:     newJSONVolumes(o.Volumes),
	}
	for i := range o.Bindings {
		g.Bindings = append(g.Bindings, jsonBinding{Pod: o.Bindings[i].Name, Node: o.Bindings[i].Target.Name})
	}
	for _, claim := range o.Claims {
		g.Claims = append(g.Claims, newJSONClaim(claim))
	}
	if report := result.Preemption; report != nil && len(o.Victims) > 0 {
		for _, v := range report.Victims {
			g.Victims = append(g.Victims, jsonVictim{jsonEviction{v.Namespace, v.Pod, v.Node}, v.Priority, v.For, v.MoveTo})
		}
		g.Preemption = &jsonPreemption{newJSONCost(report.Cost), newJSONCost(report.LowerBound), report.Least}
	}
	for _, e := range o.WaitFor {
		g.WaitFor = append(g.WaitFor, jsonEviction{e.Namespace, e.Pod, e.Node})
	}
	if c := o.Condition; c != nil {
		g.Condition = &jsonCondition{Type: c.Type, Status: string(c.Status), Reason: c.Reason}
	}
	return g
}

func newJSONCost(c preempt.Cost) jsonCost {
	return jsonCost{c.Violations, c.HighestPriority, c.Pods, c.PrioritySum}
}

func newJSONClaim(claim snapshot.ClaimBinding) jsonClaim {
	c := jsonClaim{Name: claim.Name, Devices: []jsonDevice{}}
	if claim.Group == "" {
		c.Pod = claim.Pod
	}
	for _, d := range claim.Allocation.Devices {
		consumed := map[string]string{}
		for name, amount := range d.Consumed {
			consumed[name] = amount.String()
		}
		c.Devices = append(c.Devices, jsonDevice{d.Request, d.Driver, d.Pool, d.Device, d.AdminAccess, consumed})
	}
	return c
}
