package kube_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

func TestExpressionsThatDoNotCompile(t *testing.T) {
	for expression, want := range map[string]string{
		`device.drvier == "d"`: "undefined field 'drvier'",
		`device.driver`:        "must evaluate to bool",
		``:                     "Syntax error",
		strings.Repeat(" ", resourcev1.CELSelectorExpressionMaxLength) + "true": "is longer than 10240 bytes",
	} {
		_, err := kube.CELSelector(expression)
		require.ErrorIs(t, err, snapshot.ErrInvalid)
		require.ErrorContains(t, err, strings.TrimSpace(expression))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\n")
	}
}
