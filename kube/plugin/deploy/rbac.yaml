# What kube-scheduler itself asks of the API server. The plugins need nothing more.
apiVersion: v1
kind: ServiceAccount
metadata: {name: muster-scheduler, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: muster-scheduler}
rules:
  # Its informers.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, persistentvolumes, persistentvolumeclaims, services, replicationcontrollers]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups, compositepodgroups], verbs: [list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceslices, resourceclaims, devicetaintrules]
    verbs: [list, watch]
  # Binding, evicting and saying why.
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups/status], verbs: [patch]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
  # Volumes and devices.
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, update]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update, patch]}
  # Extended resources that devices serve, for which it makes a claim that the pod owns.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods/finalizers], verbs: [update]}
  # Checking who asks for its metrics.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: muster-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-scheduler}
subjects: [{kind: ServiceAccount, name: muster-scheduler, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: muster-scheduler, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [muster-scheduler], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]} # who became the leader
  - {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: muster-scheduler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-scheduler}
subjects: [{kind: ServiceAccount, name: muster-scheduler, namespace: kube-system}]
