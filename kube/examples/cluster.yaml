# Twelve nodes of 8 GPUs: two blocks, each of two racks of three nodes.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: network}
spec:
  levels:
    - nodeLabel: topology.kubernetes.io/block
    - nodeLabel: topology.kubernetes.io/rack
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: v1
kind: NodeList
items:
  - metadata:
      name: n01
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r1, kubernetes.io/hostname: n01}
    status: &machine
      allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
  - metadata:
      name: n02
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r1, kubernetes.io/hostname: n02}
    status: *machine
  - metadata:
      name: n03
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r1, kubernetes.io/hostname: n03}
    status: *machine
  - metadata:
      name: n04
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r2, kubernetes.io/hostname: n04}
    status: *machine
  - metadata:
      name: n05
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r2, kubernetes.io/hostname: n05}
    status: *machine
  - metadata:
      name: n06
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r2, kubernetes.io/hostname: n06}
    status: *machine
  - metadata:
      name: n07
      labels: {topology.kubernetes.io/block: b2, topology.kubernetes.io/rack: r3, kubernetes.io/hostname: n07}
    status: *machine
  - metadata:
      name: n08
      labels: {topology.kubernetes.io/block: b2, topology.kubernetes.io/rack: r3, kubernetes.io/hostname: n08}
    status: *machine
  - metadata:
      name: n09
      labels: {topology.kubernetes.io/block: b2, topology.kubernetes.io/rack: r3, kubernetes.io/hostname: n09}
    status: *machine
  - metadata:
      name: n10
      labels: {topology.kubernetes.io/block: b2, topology.kubernetes.io/rack: r4, kubernetes.io/hostname: n10}
    status: *machine
  - metadata:
      name: n11
      labels: {topology.kubernetes.io/block: b2, topology.kubernetes.io/rack: r4, kubernetes.io/hostname: n11}
    status: *machine
  - metadata:
      name: n12
      labels: {topology.kubernetes.io/block: b2, topology.kubernetes.io/rack: r4, kubernetes.io/hostname: n12}
    status: *machine
---
# A pod that already runs, and leaves rack r1 two free nodes.
apiVersion: v1
kind: Pod
metadata: {name: notebook}
spec:
  nodeName: n01
  containers:
    - {name: main, image: notebook, resources: {limits: {nvidia.com/gpu: 8}}}
