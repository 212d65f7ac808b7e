package e2e

import (
	"fmt"
	"strings"
)

// These return manifests. Each takes further fields of the object's spec, or labels, in YAML.

const gpu = "example.com/gpu"

func node(name string, cpus, gpus int, labels ...string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, status: {allocatable: {cpu: "%d", memory: 1Ti, pods: "110", %s: "%d"}}}`,
		name, strings.Join(append(labels, "kubernetes.io/hostname: "+name), ", "), cpus, gpu, gpus)
}

// pod returns one that has the label app, whose value is its name up to the last dash.
func pod(name string, cpus, gpus int, spec ...string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: default, labels: {app: %s}},
  spec: {schedulerName: muster, containers: [{name: main, image: main, resources: {limits: {cpu: "%d", %s: "%d"}}}], %s}}`,
		name, name[:strings.LastIndex(name, "-")], cpus, gpu, gpus, strings.Join(spec, ", "))
}

func memberOf(group string) string { return "schedulingGroup: {podGroupName: " + group + "}" }

func podGroup(name string, minCount int, spec ...string) string {
	return fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: %s, namespace: default},
  spec: {schedulingPolicy: {gang: {minCount: %d}}, %s}}`, name, minCount, strings.Join(spec, ", "))
}

const (
	inOneRack = "schedulingConstraints: {topology: [{key: rack}]}"
	high      = "priorityClassName: high"
)

// each joins the manifests that are made for 0, 1 and so on.
func each(n int, manifest func(i int) string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = manifest(i)
	}
	return join(all...)
}

func join(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

// nodes returns some with 8 GPUs, named prefix0 and so on.
func nodes(prefix string, n int, labels ...string) string {
	return each(n, func(i int) string { return node(fmt.Sprint(prefix, i), 64, 8, labels...) })
}

// members returns some with 8 GPUs, named group-0 and so on.
func members(group string, n int, spec ...string) string {
	return each(n, func(i int) string { return pod(fmt.Sprint(group, "-", i), 1, 8, append(spec, memberOf(group))...) })
}

const deviceClass = `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: accelerator}, spec: {extendedResourceName: example.com/accelerator}}`

// slice returns the devices d0, d1 and so on of a node, each with a model.
func slice(node string, models ...string) string {
	devices := make([]string, len(models))
	for i, model := range models {
		devices[i] = fmt.Sprintf("{name: d%d, attributes: {model: {string: %s}}}", i, model)
	}
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: %s},
  spec: {driver: example.com, nodeName: %[1]s, pool: {name: %[1]s, generation: 1, resourceSliceCount: 1}, devices: [%s]}}`, node, strings.Join(devices, ", "))
}

// claim asks for one device, whose model has a prefix.
func claim(name, model string) string {
	return fmt.Sprintf(`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %s, namespace: default},
  spec: {devices: {requests: [{name: device, exactly: {deviceClassName: accelerator,
    selectors: [{cel: {expression: 'device.attributes["example.com"].model.startsWith("%s")'}}]}}]}}}`, name, model)
}

func claiming(claim string) string {
	return "resourceClaims: [{name: device, resourceClaimName: " + claim + "}]"
}

// podWithClaim returns a pod, and its claim of the same name.
func podWithClaim(name, model string, spec ...string) string {
	return join(claim(name, model), pod(name, 1, 0, append(spec, claiming(name))...))
}
