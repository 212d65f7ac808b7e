# Two roles that start together in one block, each with its own minimum and
# within a rack of its own choice.
apiVersion: scheduling.k8s.io/v1alpha3
kind: CompositePodGroup
metadata: {name: serve}
spec:
  workloadRef: {workloadName: serve, templateName: serve}
  schedulingPolicy: {gang: {minGroupCount: 2}}
  schedulingConstraints: {topology: [{key: topology.kubernetes.io/block}]}
---
apiVersion: scheduling.k8s.io/v1alpha3
kind: PodGroup
metadata: {name: prefill}
spec:
  parentCompositePodGroupName: serve
  workloadRef: {workloadName: serve, templateName: prefill}
  schedulingPolicy: {gang: {minCount: 2}}
  schedulingConstraints: {topology: [{key: topology.kubernetes.io/rack}]}
---
apiVersion: scheduling.k8s.io/v1alpha3
kind: PodGroup
metadata: {name: decode}
spec:
  parentCompositePodGroupName: serve
  workloadRef: {workloadName: serve, templateName: decode}
  schedulingPolicy: {gang: {minCount: 6}}
  schedulingConstraints: {topology: [{key: topology.kubernetes.io/rack}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: prefill}
spec:
  parallelism: 2
  completions: 2
  completionMode: Indexed
  template:
    spec:
      schedulingGroup: {podGroupName: prefill}
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: decode}
spec:
  parallelism: 6
  completions: 6
  completionMode: Indexed
  template:
    spec:
      schedulingGroup: {podGroupName: decode}
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
