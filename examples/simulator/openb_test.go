package main

import (
	"encoding/json"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	openbNodes = "sn,cpu_milli,memory_mib,gpu,model\n"
	openbPods  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
)

func openbDir(t *testing.T, nodes, pods string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "openb_node_list_gpu_node.csv"), []byte(nodes), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "openb_pod_list_default.csv"), []byte(pods), 0o600))
	return dir
}

func TestFragmentationBeatsBestFitOnTheGeneratedWorkload(t *testing.T) {
	out, err := simulate("openb", "--seeds", "2", "-o", "json")
	require.NoError(t, err)
	var results []openbResult
	require.NoError(t, json.Unmarshal([]byte(out), &results))
	require.Len(t, results, 2)
	for _, load := range []string{"100", "130"} {
		assert.Greater(t, results[1].Allocation[load], results[0].Allocation[load])
	}
	again, err := simulate("openb", "--seeds", "2", "-o", "json")
	require.NoError(t, err)
	assert.JSONEq(t, out, again)
}

// Each GPU of the accepted model holds one pod of 60%, and the others hold none.
func TestOpenbOnATraceWithAKnownAnswer(t *testing.T) {
	nodes, pods := openbNodes+"a,64000,1024,10,T4\nb,64000,1024,10,G2\n", openbPods+"p,1000,1,1,600,T4|A10\n"
	fromWindows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	for _, dir := range []string{openbDir(t, nodes, pods), openbDir(t, fromWindows(nodes), fromWindows(pods))} {
		out, err := simulate("openb", "--data", dir, "--policy", "fragmentation", "-o", "json")
		require.NoError(t, err)
		var result openbResult
		require.NoError(t, json.Unmarshal([]byte(out), &result))
		assert.Equal(t, map[string]float64{"100": 30, "130": 30}, result.Allocation)
	}
}

func TestArrivalsAreBroughtToTheFinalLoad(t *testing.T) {
	for _, listed := range []int{1, 26, 100} {
		trace := gpuTrace{nodes: []gpuNode{{gpus: 10}}, pods: slices.Repeat([]gpuPod{{gpus: 1, share: 500}}, listed)}
		assert.Len(t, trace.arrivals(rand.New(rand.NewSource(1))), 26)
	}
}

func TestOpenbNamesWhatIsWrongWithAFile(t *testing.T) {
	const node, pod = openbNodes + "a,1,1,1,T4\n", openbPods + "p,1,1,1,500,\n"
	for want, files := range map[string][2]string{
		"the file is empty":                    {"", pod},
		"no rows after the header":             {openbNodes, pod},
		`no column "cpu_milli"`:                {"sn\na\n", pod},
		`gpu_node.csv:3: gpu is "many"`:        {node + "b,1,1,many,T4\n", pod},
		"no node has a GPU":                    {openbNodes + "a,1,1,0,\n", pod},
		"wrong number of fields":               {node, pod + "q,1\n"},
		`default.csv:3: cpu_milli is "-1"`:     {node, pod + "q,-1,1,1,500,\n"},
		"num_gpu is 2 and gpu_milli is 500; w": {node, pod + "q,1,1,2,500,\n"},
		"no pod wants a GPU":                   {node, openbPods + "p,1,1,0,0,\n"},
	} {
		_, err := simulate("openb", "--data", openbDir(t, files[0], files[1]))
		require.ErrorContains(t, err, want)
	}
}
