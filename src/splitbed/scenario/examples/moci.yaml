# The MOCI paper's setting, for the twin: five devices empty their queues over two 1 MHz channels.
# The profiles hold the Jetson Nano figures of github.com/zsq-github/MOCI (VGG11's times: github.com/Hao840/MAHPPO).
version: 1
duration_s: 30
workload:
  model: resnet18
  profile: profiles/moci-resnet18.json    # or moci-vgg11.json, moci-mobilenetv2.json, with that model
  arrivals: backlog
  backlog_tasks: 200
  deadline_ms: 3600000
  give_up_s: 3600
  queue_limit: 10000
nodes:
  - {name: edge, role: edge, cpus: 1000}    # The paper counts no time at the server.
radio: {channels: 2, bandwidth_mhz: 1}
ues:
  - {count: 5, cpus: 1, mobility: {scatter: {distance_m: [1, 100]}}}
agents: {partition: moci, offload: none, migration: never}
