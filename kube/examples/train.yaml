# Six workers of 4 GPUs that start together, in one rack, or not at all.
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: train}
spec:
  schedulingPolicy:
    gang: {minCount: 6}
  schedulingConstraints:
    topology:
      - key: topology.kubernetes.io/rack
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 6
  completions: 6
  completionMode: Indexed
  template:
    spec:
      schedulingGroup: {podGroupName: train}
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
