# Two full racks of two nodes, and an urgent gang that needs a whole rack.
# Rack r1 runs a service under a disruption budget. Rack r2 runs a sweep and half
# of a gang that is evicted whole, whose other pod is on a node outside both.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClassList
items:
  - {metadata: {name: batch}, value: 10}
  - {metadata: {name: urgent}, value: 1000}
---
apiVersion: v1
kind: NodeList
items:
  - metadata: {name: n1, labels: {topology.kubernetes.io/rack: r1}}
    status: &machine
      allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
  - metadata: {name: n2, labels: {topology.kubernetes.io/rack: r1}}
    status: *machine
  - metadata: {name: n3, labels: {topology.kubernetes.io/rack: r2}}
    status: *machine
  - metadata: {name: n4, labels: {topology.kubernetes.io/rack: r2}}
    status: *machine
  - metadata: {name: n5}
    status: *machine
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: serve}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: serve}
status: {disruptionsAllowed: 1}
---
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: tune}
spec:
  priorityClassName: batch
  disruptionMode: PodGroup
  schedulingPolicy:
    gang: {minCount: 2}
---
apiVersion: v1
kind: PodList
items:
  - metadata: {name: serve-0, labels: {app: serve}}
    spec:
      nodeName: n1
      priorityClassName: batch
      containers: &wholeNode
        - {name: main, image: worker, resources: {limits: {nvidia.com/gpu: 8}}}
  - metadata: {name: serve-1, labels: {app: serve}}
    spec: {nodeName: n2, priorityClassName: batch, containers: *wholeNode}
  - metadata: {name: sweep}
    spec: {nodeName: n3, priorityClassName: batch, containers: *wholeNode}
  - metadata: {name: tune-0}
    spec: {nodeName: n4, schedulingGroup: {podGroupName: tune}, containers: *wholeNode}
  - metadata: {name: tune-1}
    spec: {nodeName: n5, schedulingGroup: {podGroupName: tune}, containers: *wholeNode}
---
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: train}
spec:
  priorityClassName: urgent
  schedulingPolicy:
    gang: {minCount: 4}
  schedulingConstraints:
    topology:
      - key: topology.kubernetes.io/rack
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 4
  template:
    spec:
      schedulingGroup: {podGroupName: train}
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
