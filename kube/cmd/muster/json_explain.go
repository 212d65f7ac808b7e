package main

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/muster/muster/gang"
	"github.com/muster/muster/snapshot"
)

// jsonRefusal is a [gang.Explanation] of a group that was not scheduled.
type jsonRefusal struct {
	Subgroup string `json:"subgroup,omitempty"`
	Need     int    `json:"need"`
	Have     int    `json:"have"`
	Short    int    `json:"short"`
	Counts   string `json:"counts,omitempty"`

	NearestDomain []jsonLabel `json:"nearestDomain,omitempty"`
	NearestNode   *jsonFit    `json:"nearestNode,omitempty"`
	NearestOffer  *jsonFit    `json:"nearestOffer,omitempty"` // its node is the offer

	Pod       string         `json:"pod,omitempty"`
	Alike     int            `json:"alike,omitempty"`
	Obstacles []jsonObstacle `json:"obstacles,omitempty"`
	Shortages []jsonShortage `json:"shortages,omitempty"`
	Quotas    []jsonQuota    `json:"quotas,omitempty"`
	Within    *jsonRefusal   `json:"within,omitempty"`
}

type jsonLabel struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type jsonObstacle struct {
	Rule    string `json:"rule"`
	Subject string `json:"subject,omitempty"`
	Nodes   int    `json:"nodes"`
}

type jsonShortage struct {
	Resource string `json:"resource"`
	Need     string `json:"need"`
	Free     string `json:"free"`
	Short    string `json:"short"`
}

type jsonQuota struct {
	Queue     string `json:"queue"`
	LimitedBy string `json:"limitedBy"`
	Flavor    string `json:"flavor,omitempty"`
	Resource  string `json:"resource"`
	Need      string `json:"need"`
	Available string `json:"available"`
	Short     string `json:"short"`
}

type jsonFit struct {
	Node      string         `json:"node"`
	Pod       string         `json:"pod"`
	Alike     int            `json:"alike"`
	Takes     int            `json:"takes"`
	Obstacles []jsonObstacle `json:"obstacles,omitempty"`
	Shortages []jsonShortage `json:"shortages,omitempty"`
}

type jsonNodeReport struct {
	Node    string       `json:"node"`
	Message string       `json:"message"`
	Fits    []*jsonFit   `json:"fits,omitempty"`
	Refusal *jsonRefusal `json:"refusal,omitempty"`
}

// newJSONRefusal returns nil for nil, as do the functions below.
func newJSONRefusal(e *gang.Explanation) *jsonRefusal {
	if e == nil {
		return nil
	}
	r := &jsonRefusal{
		Need: e.Need, Have: e.Have, Short: max(e.Need-e.Have, 0), Counts: string(e.Counts), Pod: e.Pod, Alike: e.Alike,
		Obstacles: newJSONObstacles(e.Obstacles), Shortages: newJSONShortages(e.Shortages), Within: newJSONRefusal(e.Within),
	}
	if e.Within != nil && e.Within.Group != e.Group {
		r.Within.Subgroup = e.Within.Group
	}
	for _, q := range e.Quotas {
		amount := func(n int64) string { return quantity(strings.TrimPrefix(q.Resource, "limits."), n) }
		r.Quotas = append(r.Quotas, jsonQuota{q.Queue, q.LimitedBy, q.Flavor, q.Resource, amount(q.Need), amount(q.Available), amount(q.Need - q.Available)})
	}
	for _, label := range e.Domain {
		r.NearestDomain = append(r.NearestDomain, jsonLabel{label.Key, label.Value})
	}
	return r
}

func newJSONFit(f *gang.Fit) *jsonFit {
	if f == nil {
		return nil
	}
	return &jsonFit{f.Node, f.Pod, f.Alike, f.Takes, newJSONObstacles(f.Obstacles), newJSONShortages(f.Shortages)}
}

func newJSONNodeReport(r *nodeReport) *jsonNodeReport {
	if r == nil {
		return nil
	}
	report := &jsonNodeReport{Node: r.node, Message: strings.Join(r.sentences(), "; "), Refusal: newJSONRefusal(r.Refusal)}
	for i := range r.Fits {
		report.Fits = append(report.Fits, newJSONFit(&r.Fits[i]))
	}
	return report
}

func newJSONObstacles(obstacles []gang.Obstacle) (all []jsonObstacle) {
	for _, o := range obstacles {
		all = append(all, jsonObstacle{string(o.Rule), o.Subject, o.Nodes})
	}
	return all
}

func newJSONShortages(shortages []gang.Shortage) (all []jsonShortage) {
	for _, s := range shortages {
		all = append(all, jsonShortage{s.Resource, quantity(s.Resource, s.Need), quantity(s.Resource, s.Free), quantity(s.Resource, s.Need-s.Free)})
	}
	return all
}

// quantity writes an amount of the model as a Kubernetes quantity.
func quantity(name string, amount int64) string {
	switch name {
	case snapshot.CPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI).String()
	case snapshot.Memory:
		return resource.NewQuantity(amount, resource.BinarySI).String()
	default:
		return resource.NewQuantity(amount, resource.DecimalSI).String()
	}
}
