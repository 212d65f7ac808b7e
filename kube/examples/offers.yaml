# What can be added to cluster.yaml: one more node in rack r1, or whole racks.
apiVersion: muster/v1
kind: NodeOffer
metadata: {name: in-r1}
spec:
  price: 55.04
  max: 1
  template:
    metadata:
      labels: {topology.kubernetes.io/block: b1, topology.kubernetes.io/rack: r1}
    status:
      allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
---
apiVersion: muster/v1
kind: NodeOffer
metadata: {name: rack}
spec:
  price: 198.5
  nodes: 4
  ownDomains: [topology.kubernetes.io/rack]
  template:
    metadata:
      labels: {topology.kubernetes.io/block: b3}
    status:
      allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8, pods: 110}
