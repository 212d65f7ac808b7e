package kube_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/golden"
	"github.com/muster/muster/kube"
	"github.com/muster/muster/snapshot"
)

const goldenFiles = "testdata/*.txt"

func load(manifests string) (*kube.Cluster, error) {
	var in kube.Input
	if err := in.Read("in.yaml", strings.NewReader(manifests)); err != nil {
		return nil, err
	}
	return in.Load()
}

// TestLoad compares the model that manifests become with the golden files.
func TestLoad(t *testing.T) {
	golden.Run(t, goldenFiles, func(_ *testing.T, manifests string) string { return describe(load(manifests)) })
}

func TestLoadIgnoresOrderAndEncoding(t *testing.T) {
	variants := map[string]func(string) string{
		"reversed": func(s string) string {
			documents := strings.Split(s, "---\n")
			slices.Reverse(documents)
			return strings.Join(documents, "---\n")
		},
		"CRLF and BOM":    func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"empty documents": func(s string) string { return "---\n# nothing\n---\n" + s + "\n---\n" },
	}
	for _, c := range golden.Cases(t, goldenFiles) {
		if strings.HasPrefix(c.Want, "error:") || strings.HasPrefix(c.Input, "{") {
			continue // an error names a position, and JSON has no document marks
		}
		for name, vary := range variants {
			assert.Equal(t, c.Want, describe(load(vary(c.Input))), "%s: %s", c.Title, name)
		}
	}
}

// FuzzLoad checks that any bytes give an error that names the file, or a model
// that the core accepts, and always the same one.
func FuzzLoad(f *testing.F) {
	for _, c := range golden.Cases(f, goldenFiles) {
		f.Add(c.Input)
	}
	f.Fuzz(func(t *testing.T, manifests string) {
		cluster, err := load(manifests)
		require.Equal(t, describe(cluster, err), describe(load(manifests)))
		if err != nil {
			require.ErrorIs(t, err, snapshot.ErrInvalid)
			require.Regexp(t, `^in\.yaml: `, err.Error())
			return
		}
		for _, g := range cluster.Pending {
			require.NoError(t, g.PodGroup.Validate())
		}
	})
}

// describe prints a cluster, leaving out the fields that are zero.
func describe(cluster *kube.Cluster, err error) string {
	if err != nil {
		return fmt.Sprintf("error: %v\n", err)
	}
	var out strings.Builder
	for _, warning := range cluster.Warnings {
		fmt.Fprintf(&out, "warning: %v\n", warning)
	}
	for node := range cluster.Snapshot.Nodes() {
		fmt.Fprintf(&out, "node %s\n", format(reflect.ValueOf(node)))
	}
	for pod := range cluster.Snapshot.Pods() {
		fmt.Fprintf(&out, "held %s\n", format(reflect.ValueOf(pod)))
	}
	for budget := range cluster.Snapshot.DisruptionBudgets("default") {
		fmt.Fprintf(&out, "budget %s\n", format(reflect.ValueOf(budget)))
	}
	describeDevices(&out, cluster.Snapshot)
	for _, g := range cluster.Pending {
		fmt.Fprintf(&out, "pending %s/%s\n", g.Namespace, g.Name)
		if g.Err != nil {
			fmt.Fprintf(&out, "  fails: %v\n", g.Err)
		}
		describeGroup(&out, "  ", *g.PodGroup)
	}
	return out.String()
}

// describeDevices prints those that have the names which the golden files use,
// since a snapshot has no list of them.
func describeDevices(out *strings.Builder, snap *snapshot.Snapshot) {
	for _, name := range []string{"a", "b", "c"} {
		if class, ok := snap.DeviceClassFor(snapshot.ClassResourcePrefix + name); ok {
			fmt.Fprintf(out, "class %s\n", format(reflect.ValueOf(class)))
		}
		if device, ok := snap.Device(snapshot.DeviceID{Driver: "d", Pool: "p", Device: name}); ok {
			fmt.Fprintf(out, "device %s\n", format(reflect.ValueOf(device)))
		}
		if claim, ok := snap.Claim("default", name); ok {
			fmt.Fprintf(out, "claim %s\n", format(reflect.ValueOf(claim)))
		}
	}
}

// describeGroup leaves out of each pod what it has from its group.
func describeGroup(out *strings.Builder, indent string, g snapshot.PodGroup) {
	pods, subgroups := g.Pods, g.Subgroups
	g.Namespace, g.Pods, g.Subgroups = "", nil, nil
	fmt.Fprintf(out, "%sgroup %s\n", indent, format(reflect.ValueOf(g)))
	for _, pod := range pods {
		pod.Namespace, pod.Group, pod.Priority, pod.Labels = "", "", 0, nil
		fmt.Fprintf(out, "%s  pod %s\n", indent, format(reflect.ValueOf(pod)))
	}
	for _, sub := range subgroups {
		describeGroup(out, indent+"  ", *sub)
	}
}

func format(v reflect.Value) string {
	switch value := v.Interface().(type) {
	case snapshot.AllocatedDevice: // whose String is that of its ID alone
	case fmt.Stringer:
		return value.String()
	}
	var parts []string
	switch v.Kind() {
	case reflect.Pointer:
		return format(v.Elem())
	case reflect.Slice:
		for _, item := range v.Seq2() {
			parts = append(parts, format(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case reflect.Map:
		values := map[string]string{}
		for key, value := range v.Seq2() {
			values[key.String()] = format(value)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			parts = append(parts, key+"="+values[key])
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() && (value.Kind() != reflect.Map || value.Len() > 0) {
				parts = append(parts, field.Name+":"+format(value))
			}
		}
	default:
		return fmt.Sprint(v)
	}
	return "{" + strings.Join(parts, " ") + "}"
}
