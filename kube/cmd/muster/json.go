package main

import (
	"encoding/json"

	"github.com/muster/muster"
	"github.com/muster/muster/kube"
)

// jsonPlan is the output of -o json. Fields may be added, and never renamed.
type jsonPlan struct {
	Groups []jsonGroup `json:"groups"`
}

type jsonGroup struct {
	Namespace string        `json:"namespace"`
	Name      string        `json:"name"`
	Result    string        `json:"result"`
	Message   string        `json:"message"`
	Bindings  []jsonBinding `json:"bindings,omitempty"`

	// The leaves of a composite are one decision, and each that has bindings
	// repeats its victims.
	Victims []jsonEviction `json:"victims,omitempty"`
	WaitFor []jsonEviction `json:"waitFor,omitempty"`

	Optimal     bool           `json:"optimal,omitempty"`
	Interrupted bool           `json:"interrupted,omitempty"`
	Enforced    []string       `json:"enforced,omitempty"`
	Condition   *jsonCondition `json:"condition,omitempty"`

	// The leaves of a composite are one decision, and each repeats its times.
	Seconds        *float64 `json:"seconds,omitempty"`
	PrepareSeconds *float64 `json:"prepareSeconds,omitempty"`
}

type jsonBinding struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
}

type jsonEviction struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Node      string `json:"node"`
}

// jsonCondition leaves out the message, which is the group's, and the time,
// which would make equal plans differ.
type jsonCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	Reason string `json:"reason"`
}

func printJSON(out printer, decisions []*decision, opts *options) error {
	plan := jsonPlan{Groups: []jsonGroup{}}
	for _, d := range decisions {
		for i := range d.outcomes {
			g := newJSONGroup(&d.outcomes[i], &d.result)
			if opts.timing {
				g.Seconds, g.PrepareSeconds = new(d.deciding.Seconds()), new(d.preparing.Seconds())
			}
			plan.Groups = append(plan.Groups, g)
		}
	}
	text, err := json.MarshalIndent(plan, "", "  ")
	if err != nil {
		return err
	}
	out.lines(string(text))
	return nil
}

func newJSONGroup(o *kube.Outcome, result *muster.Result) jsonGroup {
	g := jsonGroup{
		Namespace:   o.Namespace,
		Name:        o.Name,
		Result:      resultOf(o),
		Message:     o.Message,
		Optimal:     result.Optimal && len(o.Bindings) > 0,
		Interrupted: result.Interrupted,
		Enforced:    result.Enforced,
	}
	for i := range o.Bindings {
		g.Bindings = append(g.Bindings, jsonBinding{Pod: o.Bindings[i].Name, Node: o.Bindings[i].Target.Name})
	}
	for _, e := range o.Victims {
		g.Victims = append(g.Victims, jsonEviction{e.Namespace, e.Pod, e.Node})
	}
	for _, e := range o.WaitFor {
		g.WaitFor = append(g.WaitFor, jsonEviction{e.Namespace, e.Pod, e.Node})
	}
	if c := o.Condition; c != nil {
		g.Condition = &jsonCondition{Type: c.Type, Status: string(c.Status), Reason: c.Reason}
	}
	return g
}
