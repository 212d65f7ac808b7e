# Six whole nodes in one block. The levels are those of the Topology in
# cluster.yaml, and only block b2 has six free nodes.
apiVersion: batch/v1
kind: Job
metadata: {name: levels}
spec:
  parallelism: 6
  completions: 6
  completionMode: Indexed
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: topology.kubernetes.io/block
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
