# What the example scheduler needs. Rules for APIs that a cluster lacks do no harm.
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster}
rules:
  # The mirror.
  - {apiGroups: [""], resources: [nodes, pods, namespaces, persistentvolumes, persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses, podgroups, compositepodgroups], verbs: [list, watch]}
  - {apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh], resources: [podgroups], verbs: [list, watch]}
  - {apiGroups: [kueue.x-k8s.io], resources: [topologies], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, devicetaintrules], verbs: [list, watch]}
  # The workloads whose pods form gangs.
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [list, watch]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [list, watch]}
  # With --quota.
  - {apiGroups: [kueue.x-k8s.io], resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloadpriorityclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.run.ai], resources: [queues], verbs: [list, watch]}
  # Binding and evicting.
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
  # Allocating devices. Later releases check resourceclaims/binding as well as the status.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update]}
  # Choosing volumes.
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [get, update]}
  # Conditions and events.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups], verbs: [get]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: muster}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster}
subjects: [{kind: ServiceAccount, name: muster, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster}
subjects: [{kind: ServiceAccount, name: muster, namespace: kube-system}]
