# The flags of `buoy run`, without their dashes. A flag that repeats takes a list.
settings:
  services: true
  # pool: [192.0.2.64/27]
  # vip: 192.0.2.10

image:
  repository: localhost/buoy
  # Empty is the chart's appVersion.
  tag: ""
  # sha256:..., which beats the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret of yours, mounted at /etc/buoy, for the settings that name a file: key-file: /etc/buoy/KEY.
existingSecret: ""

rbac:
  create: true
  # Secrets in MetalLB's namespace that BGPPeers name. buoy may read no other.
  peerSecrets: []
serviceAccount:
  create: true
  # Empty is the release's name.
  name: ""

metrics:
  # On the node, for the probes too. A static pod has 2112.
  port: 2113
  # Serve on every address of the node, not only on loopback. podMonitor implies it.
  expose: false
# These two need the Prometheus operator.
podMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# No limits: a throttled or killed holder costs the cluster its addresses.
resources:
  requests:
    cpu: 25m
    memory: 128Mi
priorityClassName: system-node-critical
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
# Empty is the control plane if buoy holds the API's VIP, and otherwise every node.
affinity: {}
podLabels: {}
podAnnotations: {}
