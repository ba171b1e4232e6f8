image:
  # Required. Build deploy/Dockerfile and push it to your registry.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The keys of gpusoak.toml, such as {expect_gpus: 8, duty: 10%}. The chart sets listen and state_dir itself.
config: {}

# How the pods get every GPU of their node without claiming one from the scheduler.
#   runtimeClass  through the RuntimeClass below. This is for the GPU Operator's legacy and CDI modes.
#   nri           through an annotation, for the GPU Operator's NRI plugin. That mode has no RuntimeClass.
#   auto          nri if the cluster lacks the RuntimeClass "nvidia", and otherwise runtimeClass. Helm decides this at each
#                 install or upgrade. `helm template` can't see the cluster, and chooses runtimeClass.
gpuAccess: auto

# The class whose runtime honours NVIDIA_VISIBLE_DEVICES. Empty means the node's default runtime.
runtimeClassName: nvidia

# A driver may list only the GPU processes of the caller's PID namespace. Without hostPID, gpusoak would then see no
# job, and never step aside.
hostPID: true

# The node's folder for verdicts and goldens. It is handed to the pods' user, so its name must contain "gpusoak".
stateDir: /var/lib/gpusoak

listen:
  # "[::]" for pods that have only an IPv6 address.
  address: 0.0.0.0
  port: 19400

# Empty means nvidia.com/gpu.deploy.device-plugin=true. NVIDIA's GPU Operator sets that label, and changes it while it
# replaces a driver, which gpusoak would otherwise hold open.
nodeSelector: {}
# A node that was tainted for a failed GPU must go on reporting it.
tolerations:
  - operator: Exists
priorityClassName: ""
podAnnotations: {}

# A CPU limit would throttle the daemon just when it should step aside.
resources:
  requests:
    cpu: 100m
    memory: 512Mi

# It allows only connections to listen.port. A sidecar that needs the network, as of a service mesh, needs it off.
networkPolicy:
  enabled: true
  # Who may connect, as a NetworkPolicy's peers. Empty means anyone. Name your Prometheus and node-problem-detector here.
  from: []

# These two need the Prometheus operator. The labels are for your Prometheus's selectors.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # The address of your copy of docs/monitoring.md. Each alert's runbook link is this, followed by "#" and its section.
  runbookUrl: ""

nodeProblemDetector:
  # Makes a ConfigMap with the plugin, and opens listen.port on each node's address for it.
  enabled: false
  # Where node-problem-detector runs. By default, the release's namespace.
  namespace: ""

burnIn:
  # A node's name. If set, the chart has a Job that burns in that node.
  node: ""
  # Or several nodes' names, for one Job with a pod on each. This needs Kubernetes 1.29 or later.
  nodes: []
  # A time, such as 2026-03-01T14:30Z. Each JSON report then has its node's history from since to until.
  since: ""
  until: ""
  duration: 1h
  memory: 90%
  # Print the report as JSON, for `gpusoak summarize`.
  json: false
  resources:
    requests:
      cpu: "1"
      memory: 1Gi

# A CronJob for each node, which burns in the GPUs that are idle at the time.
nightlyBurnIn:
  enabled: false
  # Names of nodes. Empty means those that match nodeSelector when the chart is installed or upgraded.
  nodes: []
  schedule: "0 2 * * *"
  # Such as Europe/Paris. By default, that of the cluster's controller manager.
  timeZone: ""
  minutes: 30
  # The same as the daemon takes. A job that starts during the burn-in may find this much memory still in use.
  memory: 448MiB
  resources:
    requests:
      cpu: 100m
      memory: 1Gi
