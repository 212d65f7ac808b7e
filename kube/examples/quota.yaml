# Two teams share two nodes of 8 GPUs. Vision borrows all of speech's quota, and speech now wants a whole node.
#   muster plan --quota -f quota.yaml
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Node, metadata: {name: n1, labels: {gpu: h100}}, status: {allocatable: {nvidia.com/gpu: 8, pods: 110}}}
- {apiVersion: v1, kind: Node, metadata: {name: n2, labels: {gpu: h100}}, status: {allocatable: {nvidia.com/gpu: 8, pods: 110}}}

- {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: h100}, spec: {nodeLabels: {gpu: h100}}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: dear}, value: 100}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: speech}, spec: {clusterQueue: speech}}
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: vision}, spec: {clusterQueue: vision}}
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: speech}
  spec:
    cohortName: lab
    namespaceSelector: {}
    preemption: {reclaimWithinCohort: Any}
    resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]
- apiVersion: kueue.x-k8s.io/v1beta2
  kind: ClusterQueue
  metadata: {name: vision}
  spec:
    cohortName: lab
    namespaceSelector: {}
    resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: 8}]}]

- {apiVersion: v1, kind: Pod, metadata: {name: sweep-1, labels: {kueue.x-k8s.io/queue-name: vision}},
   spec: {nodeName: n1, containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: serve, labels: {kueue.x-k8s.io/queue-name: vision, kueue.x-k8s.io/priority-class: dear}},
   spec: {nodeName: n1, containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: sweep-2, labels: {kueue.x-k8s.io/queue-name: vision}},
   spec: {nodeName: n2, containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}}
- {apiVersion: v1, kind: Pod, metadata: {name: sweep-3, labels: {kueue.x-k8s.io/queue-name: vision}},
   spec: {nodeName: n2, containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 4}}}]}}

- {apiVersion: batch/v1, kind: Job, metadata: {name: detect, labels: {kueue.x-k8s.io/queue-name: vision}},
   spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 2}}}]}}}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: transcribe, labels: {kueue.x-k8s.io/queue-name: speech}},
   spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 8}}}]}}}}
