# One trained agent steers six phones, two cells, a router and a cloud, while a platoon's service follows it.
# The radio is narrow and no one node could serve them all. Compare with --agent all=edge+none+never.
version: 1
seed: 1
duration_s: 45
workload:
  model: timm:resnet18.tv_in1k
  rate_hz: 1.0
  deadline_ms: 1000
  codec: learned
  input_codec: jpeg
nodes:
  - {name: edge-a, role: edge, cpus: 0.2, position_m: [0, 0], range_m: 200}
  - {name: edge-b, role: edge, cpus: 0.2, position_m: [250, 0], range_m: 200}
  - {name: hop-1, role: router, cpus: 0.15}
  - {name: cloud, role: cloud, cpus: 0.35}
links:
  - {between: [edge-a, hop-1], rate_mbps: 100, delay_ms: 8}
  - {between: [edge-b, hop-1], rate_mbps: 100, delay_ms: 8}
  - {between: [hop-1, cloud], rate_mbps: 50, delay_ms: 20}
radio: {channels: 2, bandwidth_mhz: 0.2}
ues:
  - {count: 2, cpus: 0.3, position_m: [40, 30]}
  - {count: 4, cpus: 0.08, mobility: {waypoints_m: [[30, -20], [220, -20]], speed_mps: 20}}
service: {state_mb: 1, strategy: live}
agents: {all: joint}
