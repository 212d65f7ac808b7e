package read

import (
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/kube/internal/convert"
	"github.com/muster/muster/kube/internal/group"
	"github.com/muster/muster/kube/internal/kinds"
	"github.com/muster/muster/kube/internal/manifest"
	"github.com/muster/muster/kube/internal/object"
	"github.com/muster/muster/snapshot"
)

var (
	// insideConstraint matches the paths at which any field may change what fits.
	// It ends with two fields that the Pod of k8s.io/api v0.36 lacks.
	insideConstraint = regexp.MustCompile(`^(spec\.(template\.spec\.)?((initContainers|containers|podGroupTemplates)\[\d+\]\.)?)?` +
		`(affinity|nodeAffinity|tolerations|taints|topologySpreadConstraints|resources|resourceClaims|` +
		`scheduling(Gates|Group|Policy|Constraints)?|networkTopology|subGroupPolicy|levels|members)[.\[]` +
		`|^spec\.(template\.spec\.)?workloadRef$|\.bindMountOptions$`)

	// besideConstraint matches the other paths whose neighbours do.
	besideConstraint = regexp.MustCompile(`^((spec\.template\.)?(metadata|spec)\.|spec\.template\.)?` +
		`((initC|c)ontainers\[\d+\]\.(ports\[\d+\]\.)?|(volumes|limits)\[\d+\]\.)?[^.]+$`)

	// upToTemplate matches a path as far as the last template that it leads through.
	upToTemplate = regexp.MustCompile(`^spec\.(.*\.)?(template|leaderTemplate|workerTemplate|submitterPodTemplate)\.`)

	// insideWorkloadConstraint is insideConstraint for what a custom workload has outside its templates.
	insideWorkloadConstraint = regexp.MustCompile(`\.(topologyRequest|topologyConstraint|networkTopology|partitionPolicy|subGroupPolicy|` +
		`resourcesPerNode|affinity|tolerations\[\d+\])\.|^spec\.(scheduling|volumeClaimPolicies)$`)

	// podSpecFields belong in the spec of a pod, and in no workload's own.
	podSpecFields = strings.Fields(`containers initContainers nodeSelector nodeName affinity tolerations topologySpreadConstraints resourceClaims`)

	// schedulingFields are the names, in any kind, that decide what fits.
	schedulingFields = strings.Fields(`
		metadata spec status template namespace labels annotations deletionTimestamp
		taints effect unschedulable allocatable
		containers initContainers resources requests limits overhead restartPolicy ports hostPort hostNetwork
		volumes persistentVolumeClaim volumeName volumeBindingMode accessModes storageClassName
		nodeName nodeSelector affinity nodeAffinity podAffinity podAntiAffinity tolerations operator
		requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution
		nodeSelectorTerms matchExpressions matchFields matchLabels matchLabelKeys labelSelector topologyKey
		topologySpreadConstraints maxSkew minDomains whenUnsatisfiable
		schedulerName schedulingGates schedulingGroup podGroupName resourceClaims runtimeClassName
		priority priorityClassName value globalDefault defaultRequest
		scheduling schedulingPolicy schedulingConstraints gang basic minCount minGroupCount topology
		parentCompositePodGroupName disruptionMode preemptionPolicy selector disruptionsAllowed disruptedPods
		minMember minResources minTaskMember subGroupPolicy subGroupSize networkTopology levels nodeLabel
		replicas parallelism completions completionMode`)

	// localFields decide it too. Their names are too common to be looked for
	// everywhere, so one is taken as meant only where the object's type has it.
	localFields = strings.Fields(`
		name uid creationTimestamp ownerReferences controller capacity declaredFeatures
		containerPort hostIP protocol restartPolicyRules action activeDeadlineSeconds podFixed default
		claimName ephemeral iscsi rbd gcePersistentDisk awsElasticBlockStore csi driver drivers count
		phase startTime nominatedNodeName conditions type reason succeeded failed
		containerStatuses initContainerStatuses allocatedResources
		resourceClaimStatuses resourceClaimName extendedResourceClaimStatus requestMappings resourceName
		ordinals start volumeClaimTemplates tier tierName members`)
)

// judgeUnknown sorts the fields that o's type lacks. One that looks like a
// scheduling field, misspelt or wrongly indented, is an error. Any other inside
// a constraint is kept, to fail the groups that it bears on. The rest belong to
// newer releases and are passed over.
func judgeUnknown(o *object.Object, k *kinds.Kind, decoded any, paths []string) error {
	partial := k.IsCustom() && (k.MakesPods() || k.Stage == kinds.QuotaStage || k.Stage == kinds.TemplateStage && k.Kind != "HyperNode" || k.API == group.KAI)
	for _, path := range paths {
		name := path[strings.LastIndexByte(path, '.')+1:]
		// A template is judged as if it stood where a Deployment has its own.
		like := upToTemplate.ReplaceAllLiteralString(path, "spec.template.")
		if partial && !upToTemplate.MatchString(path) && !strings.HasPrefix(path, "metadata.") {
			if err := judgeOutsideTemplates(o, decoded, path, name); err != nil {
				return err
			}
			continue
		}
		if meant := closestOf(manifest.EmptySiblings(decoded, path), name); meant != "" {
			return errMisspelt(o, path, meant)
		}
		inside := insideConstraint.MatchString(like) || name == "volumeClaimPolicies" || o.GVK.Kind == "PodDisruptionBudget" && strings.HasPrefix(path, "spec.selector.")
		readStatus := (o.GVK.Kind == "Node" || o.GVK.Kind == "PodDisruptionBudget") && strings.HasPrefix(path, "status.") && strings.Count(path, ".") == 1
		if !inside && !readStatus && !besideConstraint.MatchString(like) {
			continue
		}
		switch meant := closestField(name); {
		case meant != "" && meant != name:
			return errMisspelt(o, path, meant)
		case inside:
			o.Unknown = append(o.Unknown, path)
		case meant == name && name != "status":
			return o.Errorf(snapshot.ErrInvalid, path, "does not belong here: check its indentation")
		}
	}
	return nil
}

// judgeOutsideTemplates is judgeUnknown for one field of a type that has only those which are
// read. Most others are valid, so it goes by the field's neighbours and not by its name alone.
func judgeOutsideTemplates(o *object.Object, decoded any, path, name string) error {
	if strings.HasPrefix(path, "status.") {
		return nil
	}
	for _, field := range manifest.EmptySiblings(decoded, path) {
		if withinEdits(strings.ToLower(name), strings.ToLower(field), 1) {
			return errMisspelt(o, path, field)
		}
	}
	switch {
	case slices.Contains(podSpecFields, name):
		return o.Errorf(snapshot.ErrInvalid, path, "does not belong here: check its indentation")
	case insideWorkloadConstraint.MatchString(path):
		o.Unknown = append(o.Unknown, path)
	}
	return nil
}

// refuseUnknown is for muster's own kinds, which have no newer release that a field could belong to.
// Only the status of a template may, since it is often copied from a node.
func refuseUnknown(o *object.Object, decoded any, paths []string) error {
	for _, path := range paths {
		name := strings.ToLower(path[strings.LastIndexByte(path, '.')+1:])
		for _, field := range manifest.EmptySiblings(decoded, path) {
			if withinEdits(name, strings.ToLower(field), 1) && !strings.HasSuffix(path, "."+field) {
				return errMisspelt(o, path, field)
			}
		}
		if !strings.HasPrefix(path, "spec.template.status.") {
			return o.Errorf(snapshot.ErrInvalid, path, "unknown or unsupported field")
		}
	}
	return nil
}

func errMisspelt(o *object.Object, path, meant string) error {
	return o.Errorf(snapshot.ErrInvalid, path, "unknown field: did you mean %q?", meant)
}

// closestOf returns the one of some fields that decides what fits and that name is a
// keystroke from, or "".
func closestOf(fields []string, name string) string {
	for _, field := range fields {
		if withinEdits(strings.ToLower(name), strings.ToLower(field), 1) && (slices.Contains(schedulingFields, field) || slices.Contains(localFields, field)) {
			return field
		}
	}
	return ""
}

// closestField returns the scheduling field that name is, or is a few
// keystrokes from, or "".
func closestField(name string) string {
	if slices.Contains(schedulingFields, name) {
		return name
	}
	typed := strings.ToLower(name)
	for slips := range 3 {
		for _, field := range schedulingFields {
			// Two slips turn one short word into another.
			if (slips < 2 || len(field) >= 8) && withinEdits(typed, strings.ToLower(field), slips) {
				return field
			}
		}
	}
	return ""
}

// withinEdits reports whether adding, dropping, changing or swapping letters at
// most n times turns a into b. It takes O(4^n) passes over them.
func withinEdits(a, b string, n int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || n == 0 {
		return len(a)+len(b) <= n
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return withinEdits(a[1:], b, n-1) || withinEdits(a, b[1:], n-1) || withinEdits(a[1:], b[1:], n-1) ||
		swapped && withinEdits(a[2:], b[2:], n-1)
}

var (
	// noBearing matches the paths at which a field cannot change an allocation.
	noBearing = regexp.MustCompile(`^(spec\.)?metadata\.|^status\.(devices|conditions)\[|\.opaque\.parameters\.` +
		`|^spec\.partitionTypeAttribute$|^status\..*\.skipNodeOperations$`)
	// driversKey matches the paths that end in a name of a driver's choosing.
	driversKey = regexp.MustCompile(`\.(attributes|capacity|counters|requests|consumedCapacity)\.[^.]+$`)
)

// keepUnimplemented is judgeUnknown for an object of resource.k8s.io, all of which
// is a constraint.
func keepUnimplemented(o *object.Object, unknown []string, document []byte) {
	known := slices.DeleteFunc(manifest.Find(document, convert.UnimplementedFields), driversKey.MatchString)
	o.Unknown = slices.DeleteFunc(object.Union(unknown, known), func(path string) bool {
		return noBearing.MatchString(path) || slices.ContainsFunc(known, func(feature string) bool { return strings.HasPrefix(path, feature+".") })
	})
}
