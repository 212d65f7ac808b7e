# A gang of two segments has lost ranks 1 and 3. Each replacement goes to the
# rack of its own segment, and ranks 0 and 2 stay where they run.
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: repair}
spec:
  schedulingPolicy: {gang: {minCount: 4}}
---
apiVersion: v1
kind: PodList
items:
  - metadata:
      name: repair-1
      labels: {batch.kubernetes.io/job-completion-index: "1"}
      annotations: &segments
        kueue.x-k8s.io/podset-slice-required-topology: topology.kubernetes.io/rack
        kueue.x-k8s.io/podset-slice-size: "2"
    spec: &worker
      schedulingGroup: {podGroupName: repair}
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
  - metadata: {name: repair-3, labels: {batch.kubernetes.io/job-completion-index: "3"}, annotations: *segments}
    spec: *worker
  - metadata: {name: repair-0, labels: {batch.kubernetes.io/job-completion-index: "0"}, annotations: *segments}
    spec: {<<: *worker, nodeName: n07}
  - metadata: {name: repair-2, labels: {batch.kubernetes.io/job-completion-index: "2"}, annotations: *segments}
    spec: {<<: *worker, nodeName: n10}
