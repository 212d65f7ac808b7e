# Three services, whose pods leave 60 GPUs of cluster.yaml free and no node empty.
apiVersion: v1
kind: PodList
items:
  - metadata: &search
      name: search-1
      labels: {app: search}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search, uid: search, controller: true}]
    spec:
      nodeName: n02
      containers: &search-containers [{name: main, image: search, resources: {limits: {nvidia.com/gpu: 2}}}]
  - metadata: {<<: *search, name: search-2}
    spec: {nodeName: n05, containers: *search-containers}
  - metadata: {<<: *search, name: search-3}
    spec: {nodeName: n08, containers: *search-containers}
  - metadata: {<<: *search, name: search-4}
    spec: {nodeName: n11, containers: *search-containers}
  - metadata: &ranker
      name: ranker-1
      labels: {app: ranker}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ranker, uid: ranker, controller: true}]
    spec:
      nodeName: n03
      containers: &ranker-containers [{name: main, image: ranker, resources: {limits: {nvidia.com/gpu: 4}}}]
  - metadata: {<<: *ranker, name: ranker-2}
    spec: {nodeName: n06, containers: *ranker-containers}
  - metadata: {<<: *ranker, name: ranker-3}
    spec: {nodeName: n09, containers: *ranker-containers}
  - metadata: {<<: *ranker, name: ranker-4}
    spec: {nodeName: n12, containers: *ranker-containers}
  - metadata: &speech
      name: speech-1
      labels: {app: speech}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: speech, uid: speech, controller: true}]
    spec:
      nodeName: n04
      containers: &speech-containers [{name: main, image: speech, resources: {limits: {nvidia.com/gpu: 1}}}]
  - metadata: {<<: *speech, name: speech-2}
    spec: {nodeName: n07, containers: *speech-containers}
  - metadata: {<<: *speech, name: speech-3}
    spec: {nodeName: n07, containers: *speech-containers}
  - metadata: {<<: *speech, name: speech-4}
    spec: {nodeName: n10, containers: *speech-containers}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: speech}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: speech}}
status: {disruptionsAllowed: 1}
