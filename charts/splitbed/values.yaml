# A release is one run, so an upgrade cannot change `scenario`, `image`, `redis`, `store` or `secret`.

scenario:
  # A built-in scenario. `text` and `upload` each take its place.
  name: demo
  # A scenario file: --set-file scenario.text=my.yaml
  text: ""
  # Text files beside it, up to 1 MB in all: --set-file 'scenario.files.my_agent\.py=my_agent.py'
  files: {}
  # Changes, as with `splitbed run --set`: [workload.arrivals=external, time_scale=2]
  set: []
  # Wait for a bundle with the scenario and its files: images, weights, checkpoints.
  upload: false
  # Ignore duration_s, and run until stopped.
  endless: true

image: splitbed:dev
# Empty: Never for splitbed:TAG, which no registry has, and otherwise IfNotPresent.
imagePullPolicy: ""
imagePullSecrets: []

# Pins scenario nodes to cluster nodes with these labels, as in `edge-a: {kubernetes.io/hostname: rack-1}`.
placement: {}
tolerations: []

secret:
  # A Secret of yours, with the keys `token` and `redis-password`. Empty: both are generated.
  existing: ""

# Kill and pause faults. They need the right to run commands in the namespace's pods.
faults:
  enabled: true

# Shaping by the kernel. Without it, links are shaped in user space and no pod needs a capability.
tc:
  enabled: true

# Workers' CPU limits follow the offload agent's grants. That needs the right to patch pods/resize, which a
# namespace's admin role lacks. The k8s runtime turns it on if you have the right.
resize:
  enabled: false

# Where Redis's data and the bundle are kept.
store:
  # claim: a PersistentVolumeClaim, which outlives the pod. pod: a folder that goes with the pod.
  # auto: a claim if storageClass is set or the cluster has a default one.
  volume: auto
  storageClass: ""
  size: 10Gi

redis:
  # Any image with `sh` and `redis-server`. Empty: `image`.
  image: ""

prometheus:
  enabled: true
  # Any image with `prometheus` on its PATH. Empty: `image`.
  image: ""

grafana:
  enabled: true
  image: grafana/grafana:12.2.0

locust:
  enabled: true
  # An image with splitbed and /opt/splitbed/loadtest. Empty: `image`.
  image: ""
  # Worker processes. With 0, one process does everything.
  workers: 0
  # As in [--autostart, --users=6, --shape=commuter].
  args: []

# Set by the --pods of `splitbed compare` and `splitbed train`. The release is then no testbed, but a broker and a
# Job of this many Celery workers.
sweep:
  pods: 0

# A tight CPU limit freezes a container for most of every 100 ms, so the data path has none here.
# The supervisor gives workers and the UE emulator one with headroom, unless you set it.
# Requests are small, so that the demo fits one node of two cores, and favour what a migration's switch waits for.
resources:
  ue: {requests: {cpu: 75m, memory: 128Mi}, limits: {memory: 3Gi}}
  shard: {requests: {cpu: 25m, memory: 128Mi}, limits: {memory: 3Gi}}
  worker: {requests: {cpu: 25m, memory: 128Mi}, limits: {memory: 3Gi}}
  net: {requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 1Gi}}
  service: {requests: {cpu: 40m, memory: 64Mi}, limits: {memory: 2Gi}}
  # Unless you set another, its memory limit is the 2Gi that all runtimes give agents.
  agent: {requests: {cpu: 15m, memory: 64Mi}}
  # service.image, with the same default limit, and the container that pauses it and counts its processes.
  app: {requests: {cpu: 25m, memory: 32Mi}}
  app-guard: {requests: {cpu: 1m, memory: 4Mi}, limits: {memory: 64Mi}}
  controller: {requests: {cpu: 50m, memory: 96Mi}, limits: {memory: 1Gi}}
  redis: {requests: {cpu: 50m, memory: 32Mi}, limits: {memory: 2Gi}}
  supervisor: {requests: {cpu: 25m, memory: 96Mi}, limits: {cpu: 1, memory: 512Mi}}
  bundler: {requests: {cpu: 25m, memory: 32Mi}, limits: {cpu: 2, memory: 4Gi}}
  bundle-server: {requests: {cpu: 25m, memory: 32Mi}, limits: {cpu: 1, memory: 512Mi}}
  sweep: {requests: {cpu: 1, memory: 512Mi}, limits: {memory: 4Gi}}
  prometheus: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 1, memory: 1Gi}}
  grafana: {requests: {cpu: 10m, memory: 128Mi}, limits: {cpu: 1, memory: 1Gi}}
  locust: {requests: {cpu: 25m, memory: 96Mi}, limits: {memory: 2Gi}}
