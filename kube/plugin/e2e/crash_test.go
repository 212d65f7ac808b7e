package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKilledWhileBinding(t *testing.T) {
	const size, boundFirst = 8, 3
	c := start(t, withTopology, nodes("a", size, "rack: a"), nodes("b", size, "rack: b"), deviceClass,
		each(size, func(i int) string { return join(slice(fmt.Sprint("a", i), "x"), slice(fmt.Sprint("b", i), "x")) }),
		podGroup("train", size, inOneRack), each(size/2, func(i int) string {
			name := fmt.Sprint("train-device", i)
			return join(pod(fmt.Sprint("train-", i), 1, 8, memberOf("train")), claim(name, "x"), pod(name, 1, 8, memberOf("train"), claiming(name)))
		}))

	// The server gets a few bindings, and none of the nominations that might have held room for the rest.
	var bindings atomic.Int32
	first := c.run(options{kubeconfig: c.KubeconfigBehind(t, func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case strings.HasSuffix(r.URL.Path, "/binding") && bindings.Add(1) > boundFirst:
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice that its client has gone
			<-r.Context().Done()
		case strings.Contains(r.URL.Path, "/pods/") && strings.HasSuffix(r.URL.Path, "/status"):
			w.WriteHeader(http.StatusInternalServerError)
		default:
			return false
		}
		return true
	})})
	before := c.awaitBound("train", boundFirst)
	c.eventually(func(collect *assert.CollectT) { assert.EqualValues(collect, size, bindings.Load()) })
	first.Kill()
	require.Equal(t, before, c.nodesOf("train"))

	// These want all the nodes that are left, and are listed before the gang.
	c.create(podGroup("rival", 4), members("rival", 4), each(2*size, func(i int) string { return pod(fmt.Sprint("lone-", i), 1, 8) }))
	second := c.run(options{})
	after := c.awaitBound("train", size)
	assert.Subset(t, after, before)
	for _, node := range after {
		assert.Equal(t, before[0][0], node[0], "one rack")
	}
	all := c.awaitBound("", 2*size)
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), 2*size, "each pod fills a node, so none may share one")
	assert.Contains(t, []int{0, 4}, len(c.nodesOf("rival")))
	for _, pod := range c.pods("train-device") {
		assert.Equal(t, pod.Spec.NodeName+"/d0", c.devices()[pod.Name])
	}
	assert.Zero(t, second.fallbacks())
}
