# Two Jobs of four workers, which start together. Each Job has a rack to itself.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: train
  annotations:
    alpha.jobset.sigs.k8s.io/exclusive-topology: topology.kubernetes.io/rack
spec:
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 4
          completions: 4
          template:
            spec:
              containers:
                - {name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 4}}}
