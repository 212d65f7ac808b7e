//go:build !race

// These tests count the bytes allocated, and under the race detector a sync.Pool drops what it is given.

package kube_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/kube"
)

// numbered repeats a format that has one %d.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// allocated returns the bytes that f allocates, garbage included.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestInputPastALimitIsRefusedInLittleMemory(t *testing.T) {
	const (
		node = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n%d"}}`
		job  = "{apiVersion: batch/v1, kind: Job, metadata: {name: j%d}, spec: {parallelism: 100000, template: {spec: {containers: [{}]}, metadata: {@}}}}\n---\n"
	)
	jobs := func(n int, metadata string) string { return numbered(strings.Replace(job, "@", metadata, 1), n) }
	longList := `{"kind": "List", "items": [` + strings.Repeat(" ", 17<<20)
	for name, c := range map[string]struct{ manifests, want string }{
		"nodes":             {numbered(node, 100_001), "document 100001: the input has more than 100000 nodes"},
		"objects":           {`{"apiVersion": "v1", "kind": "SecretList", "items": [` + strings.Repeat("{},", 500_000) + "{}]}", "items[500000]: the input has more than 500000 objects"},
		"JSON documents":    {strings.Repeat("null ", 500_001), "has more than 500000 documents"},
		"YAML documents":    {strings.Repeat("---\n", 500_001), "has more than 500000 documents"},
		"an object":         {`{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [` + strings.Repeat("{},", 3<<20) + "{}]}}", "the Pod is larger than 8 MiB"},
		"a YAML document":   {"# first\n---\n" + strings.Repeat("- 1\n", 5<<20), "line 2: a YAML document is larger than 16 MiB"},
		"a YAML item":       {"items:\n- a: " + strings.Repeat("b", 17<<20), "line 1: a YAML document is larger than 16 MiB"},
		"YAML values":       {"a: [" + strings.Repeat("0,", 1<<20) + "]", "has more than 1000000 values"},
		"a JSON value":      {`{"a": "` + strings.Repeat("b", 33<<20), "in.yaml: has a value of more than 32 MiB"},
		"values":            {`{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [` + strings.Repeat("{},", 1<<20) + "{}]}}", "has more than 200000 values"},
		"JSON cut short":    {longList, "in.yaml: line 1: json: byte 17825819: unexpected EOF"},
		"JSON with a fault": {`{"items": [{} {}` + longList, "in.yaml: line 1: json: byte 14: invalid character '{'"},
		"keys":              {strings.Repeat("key: value\n", 100_000), `line 2: mapping key "key" already defined`},
		"merges":            {"a: &a {<<: [" + strings.Repeat("{},", 9_000) + "]}\nb: {<<: [" + strings.Repeat("*a,", 9_000) + "]}", "aliases expand to more than 16 MiB"},
		"YAML nesting":      {strings.Repeat("- ", 10_001), "exceeded max depth of 10000"},
		"JSON nesting":      {strings.Repeat("[", 10_001), "exceeded max depth of 10000"},
		"many Jobs":         {jobs(100, ""), `Job "default/j1": spec.parallelism: 100000 would make more than 150000 pods`},
		"a large template":  {jobs(1, "annotations: {a: "+strings.Repeat("x", 10_000)+"}"), "100000 would make more than 256 MiB"},
		"many labels":       {jobs(1, "labels: {"+numbered("k%d: v, ", 100)+"}"), "100000 would make more than 256 MiB"},
	} {
		var err error
		bytes := allocated(func() { _, err = load(c.manifests) })
		require.ErrorContains(t, err, c.want, name)
		assert.Less(t, bytes>>20, uint64(600), "MiB for %s", name)
	}
}

func TestALongListIsReadItemByItem(t *testing.T) {
	node := func(name string) string { return "{apiVersion: v1, kind: Node, metadata: {name: " + name + "}}\n" }
	item := "- apiVersion: v1\n  kind: Node\n# a comment\n\n  metadata:\n    name: n%d\n    labels: {rack: 01}\n    annotations:\n      a: |\n        - " +
		strings.Repeat("x", 1<<20) + "\n"
	file := node("first") + "---\napiVersion: v1\nitems:\n" + numbered(item, 17) + "kind: List\n---\n" + node("last")

	cluster, err := load(strings.ReplaceAll(file, "\n", "\r\n"))
	require.NoError(t, err)
	assert.Len(t, slices.Collect(cluster.Snapshot.Nodes()), 19)
	n16, _ := cluster.Snapshot.Node("n16")
	assert.Equal(t, "01", n16.Labels["rack"])

	_, err = load(strings.Replace(file, "name: n1\n", "name: n1: x\n", 1))
	require.ErrorContains(t, err, "line 20: yaml:")
	_, err = load(file + "---\na: b: c")
	require.ErrorContains(t, err, "line 179: yaml:")
	_, err = load(strings.Replace(file, "name: n1\n", "name: n1\n    generation: GENERATION\n", 1))
	require.ErrorContains(t, err, `line 21: Node "n1": metadata.generation:`)
	_, err = load(file + "---\nkind: 7")
	require.ErrorContains(t, err, "line 179: document 4: kind:")
}

func TestNodesAreCountedOverAllFiles(t *testing.T) {
	nodes := func(n int) *strings.Reader {
		return strings.NewReader(`{"apiVersion": "v1", "kind": "NodeList", "items": [` + numbered(`{"metadata": {"name": "n%d"}},`, n) + "null]}")
	}
	var in kube.Input
	require.NoError(t, in.Read("first", nodes(1)))
	require.EqualError(t, in.Read("second", nodes(100_000)), "second: line 1: document 1, items[99999]: the input has more than 100000 nodes")
}

func TestAFilePastTheLimitIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "large.yaml")
	require.NoError(t, os.WriteFile(path, nil, 0o644))
	require.NoError(t, os.Truncate(path, 4<<30+1))
	var err error
	bytes := allocated(func() { err = new(kube.Input).ReadPath(path) })
	require.EqualError(t, err, path+": is larger than 4 GiB")
	assert.Less(t, bytes, uint64(1<<20))
}
