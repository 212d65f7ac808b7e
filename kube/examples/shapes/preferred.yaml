# Four whole nodes, in one rack if possible. No rack has four, so the group
# takes one block and as few of its racks as it can.
apiVersion: batch/v1
kind: Job
metadata: {name: preferred}
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: topology.kubernetes.io/rack
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
