package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/golden"
)

const (
	moduleRoot  = "../.."
	clusterFile = moduleRoot + "/examples/cluster.yaml"
	trainFile   = moduleRoot + "/examples/train.yaml"
)

func runWith(t *testing.T, stdin string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	return runAs(t, stdin, append([]string{"muster"}, args...)...)
}

func runAs(t *testing.T, stdin string, argv ...string) (status int, stdout, stderr string) {
	t.Helper()
	var out, diagnostics strings.Builder
	status = run(t.Context(), argv, strings.NewReader(stdin), &out, &diagnostics)
	return status, out.String(), diagnostics.String()
}

func planJSON(t *testing.T, stdin string, args ...string) (status int, groups []jsonGroup) {
	t.Helper()
	status, stdout, stderr := runWith(t, stdin, append([]string{"plan", "-o", "json"}, args...)...)
	var plan jsonPlan
	require.NoError(t, json.Unmarshal([]byte(stdout), &plan), stderr)
	return status, plan.Groups
}

func TestGolden(t *testing.T) { golden.Run(t, "testdata/*.txt", transcript) }

// transcript runs the first line of a case, with the rest as standard input.
func transcript(t *testing.T, input string) string {
	t.Helper()
	t.Chdir(moduleRoot)
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	command, stdin, _ := strings.Cut(input, "\n")
	status, stdout, stderr := runAs(t, stdin, strings.Fields(command)...)
	if stderr != "" {
		stdout += "stderr: " + stderr
	}
	return fmt.Sprintf("%sexit status %d\n", stdout, status)
}

func TestEveryShapeIsScheduledInAGoldenFile(t *testing.T) {
	cases := golden.Cases(t, "testdata/examples.txt")
	paths, err := filepath.Glob(moduleRoot + "/examples/shapes/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		assert.True(t, slices.ContainsFunc(cases, func(c golden.Case) bool {
			return strings.Contains(c.Input, filepath.Base(path)) && strings.HasSuffix(c.Want, "exit status 0\n")
		}), path)
	}
}

func TestTiming(t *testing.T) {
	_, groups := planJSON(t, "", "-f", clusterFile, "-f", trainFile, "--timing", "--timeout", "1h")
	require.Len(t, groups, 1)
	assert.Equal(t, "Scheduled", groups[0].Result)
	assert.NotNil(t, groups[0].Seconds)
	assert.NotNil(t, groups[0].PrepareSeconds)
	require.NotNil(t, groups[0].Work)
	assert.Positive(t, groups[0].Work.Counts)

	_, stdout, _ := runWith(t, "", "plan", "-f", clusterFile, "-f", trainFile, "--timing")
	assert.Regexp(t, `prepared in \S+s, decided in \S+s\n`, stdout)
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const (
		escaped = `x\u001b[2J\u009b\u007f\u202e\r\ny`
		name    = "x\x1b[2J\u009b\x7f\u202e\r\ny"
	)
	scheduled := strings.ReplaceAll(`
		{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "@", "labels": {"@": "@"}}, "status": {"allocatable": {"pods": 1}}}
		{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "@", "annotations": {"kueue.x-k8s.io/podset-required-topology": "@"}},
		 "spec": {"containers": [{"resources": {"requests": {"@": 1}}}]}}`, "@", escaped)
	refused := strings.Replace(scheduled, `"pods": 1`, `"`+escaped+`": -1`, 1)

	for _, stdin := range []string{scheduled, refused} {
		for _, format := range formats {
			_, stdout, stderr := runWith(t, stdin, "plan", "-f", "-", "-o", format, "--explain", name)
			assert.Contains(t, stdout+stderr, `\u001b`)
			if format != "html" { // where a line break is a space
				assert.NotContains(t, stdout+stderr, "\ny")
			}
			assert.Equal(t, -1, strings.IndexFunc(stdout+stderr, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }))
		}
	}
	_, groups := planJSON(t, scheduled, "-f", "-")
	require.Len(t, groups, 1)
	assert.Equal(t, []jsonBinding{{Pod: name, Node: name}}, groups[0].Bindings)
}

func TestVersion(t *testing.T) {
	status, stdout, _ := runWith(t, "", "--version")
	assert.Zero(t, status)
	assert.Regexp(t, `^muster version \S+\n$`, stdout)
}

func TestCompletionScripts(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		status, stdout, _ := runWith(t, "", "completion", shell)
		assert.Zero(t, status)
		assert.Contains(t, stdout, " __complete", shell)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAPlanThatCannotBeWrittenIsAFailure(t *testing.T) {
	var stderr strings.Builder
	status := run(t.Context(), []string{"muster", "plan", "-f", clusterFile, "-f", trainFile}, nil, fullDisk{}, &stderr)
	assert.Equal(t, exitBadInput, status)
	assert.Equal(t, "muster: no space left\n", stderr.String())
}
