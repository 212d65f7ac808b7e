package fingerprint_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/muster/muster/internal/fingerprint"
)

type rule struct {
	texts  []string
	labels map[string]int64
	port   uint16
	soft   bool
	next   *rule
}

func TestKeysAreEqualOnlyForEqualValues(t *testing.T) {
	key := func(r rule) string { return string(fingerprint.Append(nil, &r)) }
	seen := map[string]bool{}
	for _, r := range []rule{
		{}, {texts: []string{""}}, {texts: []string{"ab"}}, {texts: []string{"a", "b"}}, {texts: []string{"a\x01b"}},
		{labels: map[string]int64{"a": 0}}, {labels: map[string]int64{"a": -1}}, {labels: map[string]int64{"a": 1, "b": 2}},
		{labels: map[string]int64{"a": 2, "b": 1}}, {port: 1}, {soft: true}, {next: &rule{}}, {next: &rule{soft: true}},
	} {
		assert.False(t, seen[key(r)], "%+v", r)
		seen[key(r)] = true
	}
	assert.Equal(t, key(rule{}), key(rule{texts: []string{}, labels: map[string]int64{}}))
	assert.Equal(t, key(rule{labels: map[string]int64{"a": 1, "b": 2}}), key(rule{labels: map[string]int64{"b": 2, "a": 1}}))
}

func TestSameMap(t *testing.T) {
	a, b := map[string]int{"a": 1}, map[string]int{"a": 1}
	assert.True(t, fingerprint.SameMap(a, a))
	assert.False(t, fingerprint.SameMap(a, b))
	assert.True(t, fingerprint.EqualMaps(a, b))
	assert.False(t, fingerprint.EqualMaps(a, map[string]int{"a": 2}))
}
