# The MOCI paper's evaluation, for the twin: five devices at 50 m, each with exactly 200 tasks.
version: 1
duration_s: 30
workload:
  model: resnet18
  profile: profiles/moci-resnet18.json    # or moci-vgg11.json, moci-mobilenetv2.json, with that model
  arrivals: backlog
  backlog_tasks: 200
  backlog_exact: true
  deadline_ms: 3600000
  give_up_s: 3600
  queue_limit: 10000
nodes:
  - {name: edge, role: edge, cpus: 1000}    # The paper counts no time at the server.
radio: {channels: 2, bandwidth_mhz: 1}
ues:
  - {count: 5, cpus: 1, mobility: {scatter: {distance_m: 50}}}
agents: {partition: moci, offload: none, migration: never}
