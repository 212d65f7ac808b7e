# muster-scheduler as a second scheduler, for the pods that have schedulerName: muster.
apiVersion: v1
kind: ConfigMap
metadata: {name: muster-scheduler, namespace: kube-system}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection: {resourceName: muster-scheduler}
    # A member takes up to two requests, so the default of 50 a second would bind three gangs of 8.
    clientConnection: {qps: 500, burst: 1000}
    profiles:
      - schedulerName: muster
        plugins:
          multiPoint:
            enabled: [{name: Muster}, {name: MusterDynamicResources, weight: 2}]
            disabled: [{name: DynamicResources}, {name: TopologyPlacementGenerator}]
          # These put the two before the stock plugins.
          preFilter: {enabled: [{name: Muster}]}
          filter: {enabled: [{name: Muster}]}
          postFilter: {enabled: [{name: MusterDynamicResources}]}
          podGroupPostFilter: {enabled: [{name: Muster}, {name: MusterDynamicResources}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: muster-scheduler, namespace: kube-system}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: muster-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-scheduler}
    spec:
      serviceAccountName: muster-scheduler
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: muster-scheduler}
      containers:
        - name: scheduler
          image: muster-scheduler # where you pushed it
          args:
            - --config=/etc/muster/config.yaml
            - --feature-gates=GenericWorkload=true,TopologyAwareWorkloadScheduling=true
          ports: [{name: https, containerPort: 10259}]
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            initialDelaySeconds: 15
            failureThreshold: 8
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: config, mountPath: /etc/muster, readOnly: true}]
      volumes: [{name: config, configMap: {name: muster-scheduler}}]
