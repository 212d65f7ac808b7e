# The completion index is the rank. Neighbouring ranks share a node, and then a
# rack, so a ring of all twelve crosses between racks only twice.
apiVersion: batch/v1
kind: Job
metadata: {name: ring}
spec:
  parallelism: 12
  completions: 12
  completionMode: Indexed
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-required-topology: topology.kubernetes.io/block
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
