# Five gangs, each for one rack. cluster.yaml has room for three of them.
apiVersion: v1
kind: List
items:
  - {apiVersion: batch/v1, kind: Job, metadata: {name: large}, spec: {parallelism: 4, template: &worker {
      metadata: {annotations: {kueue.x-k8s.io/podset-required-topology: topology.kubernetes.io/rack}},
      spec: {containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 8}}}]}}}}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {parallelism: 3, template: *worker}}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: b}, spec: {parallelism: 3, template: *worker}}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: c}, spec: {parallelism: 3, template: *worker}}
  - {apiVersion: batch/v1, kind: Job, metadata: {name: d}, spec: {parallelism: 3, template: *worker}}
