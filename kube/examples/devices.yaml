# Three workers that each need a large GPU and 40G of a NIC under the same PCIe
# root, and that share the fabric channel of their rack. Each node has two roots,
# each with two GPUs and a NIC of 100G. Only n2 is in a rack that has a channel.
apiVersion: v1
kind: NodeList
items:
  - metadata: {name: n1, labels: {topology.kubernetes.io/rack: r1}}
    status: &machine
      allocatable: {cpu: 96, memory: 1Ti, pods: 110}
  - metadata: {name: n2, labels: {topology.kubernetes.io/rack: r2}}
    status: *machine
---
apiVersion: resource.k8s.io/v1
kind: DeviceClassList
items:
  - metadata: {name: gpu}
    spec:
      selectors: [{cel: {expression: device.driver == "gpu.example.com"}}]
  - metadata: {name: nic}
    spec:
      selectors: [{cel: {expression: device.driver == "nic.example.com"}}]
  - metadata: {name: fabric}
    spec:
      selectors: [{cel: {expression: device.driver == "fabric.example.com"}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSliceList
items:
  - metadata: {name: n1-gpus}
    spec:
      driver: gpu.example.com
      nodeName: n1
      pool: {name: n1, generation: 1, resourceSliceCount: 1}
      devices: &gpus
        - name: gpu-0
          attributes: &firstRoot {resource.kubernetes.io/pcieRoot: {string: "pci0000:10"}}
          capacity: {memory: {value: 40Gi}}
        - name: gpu-1
          attributes: *firstRoot
          capacity: {memory: {value: 80Gi}}
        - name: gpu-2
          attributes: &secondRoot {resource.kubernetes.io/pcieRoot: {string: "pci0000:20"}}
          capacity: {memory: {value: 80Gi}}
        - name: gpu-3
          attributes: *secondRoot
          capacity: {memory: {value: 80Gi}}
  - metadata: {name: n1-nics}
    spec:
      driver: nic.example.com
      nodeName: n1
      pool: {name: n1, generation: 1, resourceSliceCount: 1}
      devices: &nics
        - name: nic-0
          attributes: *firstRoot
          allowMultipleAllocations: true
          capacity: {bandwidth: {value: 100G}}
        - name: nic-1
          attributes: *secondRoot
          allowMultipleAllocations: true
          capacity: {bandwidth: {value: 100G}}
  - metadata: {name: n2-gpus}
    spec:
      driver: gpu.example.com
      nodeName: n2
      pool: {name: n2, generation: 1, resourceSliceCount: 1}
      devices: *gpus
  - metadata: {name: n2-nics}
    spec:
      driver: nic.example.com
      nodeName: n2
      pool: {name: n2, generation: 1, resourceSliceCount: 1}
      devices: *nics
  - metadata: {name: r2-fabric}
    spec:
      driver: fabric.example.com
      nodeSelector:
        nodeSelectorTerms:
          - matchExpressions: [{key: topology.kubernetes.io/rack, operator: In, values: [r2]}]
      pool: {name: r2, generation: 1, resourceSliceCount: 1}
      devices: [{name: channel-0}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: aligned}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu
            selectors:
              - cel:
                  expression: device.capacity["gpu.example.com"].memory.isGreaterThan(quantity("64Gi"))
        - name: nic
          exactly:
            deviceClassName: nic
            capacity:
              requests: {bandwidth: 40G}
      constraints:
        - matchAttribute: resource.kubernetes.io/pcieRoot
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: channel}
spec:
  spec:
    devices:
      requests:
        - name: channel
          exactly: {deviceClassName: fabric}
---
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: train}
spec:
  schedulingPolicy:
    gang: {minCount: 3}
  resourceClaims:
    - {name: fabric, resourceClaimTemplateName: channel}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 3
  template:
    spec:
      schedulingGroup: {podGroupName: train}
      restartPolicy: Never
      resourceClaims:
        - {name: fabric, resourceClaimTemplateName: channel}
        - {name: pair, resourceClaimTemplateName: aligned}
      containers:
        - name: main
          image: trainer
          resources:
            claims: [{name: fabric}, {name: pair}]
