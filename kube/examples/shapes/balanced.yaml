# Four whole nodes need two racks. Balanced, they are two and two instead of
# three and one.
apiVersion: batch/v1
kind: Job
metadata: {name: balanced}
spec:
  parallelism: 4
  completions: 4
  completionMode: Indexed
  template:
    metadata:
      annotations:
        kueue.x-k8s.io/podset-preferred-topology: topology.kubernetes.io/rack
        muster/balanced: "true"
    spec:
      restartPolicy: Never
      containers:
        - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}
