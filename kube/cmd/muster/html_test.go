package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPages(t *testing.T) {
	t.Chdir(moduleRoot + "/examples")
	for command, c := range map[string]struct {
		status int
		want   []string
	}{
		"plan -f preempt.yaml": {exitScheduled, []string{
			"<p>1 of 1 group scheduled; 4 pods to bind, 3 to evict.</p>",
			"<p>default/train: 4 pods in topology.kubernetes.io/rack=r2, after evicting 3 pods.</p>",
			"<td>default/train-3</td><td>to n4</td>", "<td>default/tune-1</td><td>from n5</td>", "<strong>n5</strong> <small>0/8 gpu</small>",
		}},
		"plan -f preempt.yaml --no-preempt --explain n5": {exitNotScheduled, []string{
			"<td>default/train</td><td>Unschedulable</td><td>needs 4 pods in one topology.kubernetes.io/rack", "<p>default/train: node n5 does not take",
		}},
		"grow -f preempt.yaml --like n1=3": {exitScheduled, []string{
			"<title>muster grow</title>", "<p>Add 2 nodes, at a price of 6, which is the least:</p>", "<p>like-n1-0-0, like-n1-1-0</p>",
			"<strong>like-n1-0-0</strong> <small>8/8 gpu</small>",
		}},
	} {
		status, stdout, stderr := runWith(t, "", strings.Fields(command+" -o html")...)
		assert.Equal(t, c.status, status, stderr)
		for _, want := range c.want {
			assert.Contains(t, stdout, want, command)
		}
	}
}
