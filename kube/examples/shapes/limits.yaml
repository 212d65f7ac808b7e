# A rack may draw 12 kW and a pod draws 5 kW, so a rack of three free nodes
# takes only two pods.
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata:
  name: power
  annotations:
    muster/limits: '[{"topology": "topology.kubernetes.io/rack", "resource": "watts", "max": "12k"}]'
spec:
  levels:
    - nodeLabel: topology.kubernetes.io/block
    - nodeLabel: topology.kubernetes.io/rack
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: batch/v1
kind: Job
metadata: {name: limits}
spec:
  parallelism: 6
  completions: 6
  completionMode: Indexed
  template:
    metadata:
      annotations:
        muster/draws: '{"watts": "5k"}'
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
