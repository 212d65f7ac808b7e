# Eight whole nodes, of which ranks 0-1, 2-3, 4-5 and 6-7 each share a rack.
apiVersion: batch/v1
kind: Job
metadata: {name: segments}
spec:
  parallelism: 8
  completions: 8
  completionMode: Indexed
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-slice-required-topology: topology.kubernetes.io/rack
        kueue.x-k8s.io/podset-slice-size: "2"
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
