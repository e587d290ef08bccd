# Commuters converge on a station while their demand triples, and late results cost extra.
version: 1
duration_s: 45
compute: cached
workload:
  model: resnet18
  codec: int4
  input_codec: jpeg
  rate_hz: 1.0
  curve: [0.35, 0.5, 0.8, 1, 1, 1, 0.8, 0.5, 0.35]
  deadline_ms: 250
  give_up_s: 5
nodes:
  - {name: west, role: edge, cpus: 0.14, position_m: [-400, 0], range_m: 300}
  - {name: station, role: edge, cpus: 0.35, position_m: [0, 0], range_m: 300}
  - {name: east, role: edge, cpus: 0.14, position_m: [400, 0], range_m: 300}
  - {name: metro, role: router, cpus: 0.1}
  - {name: cloud, role: cloud, cpus: 0.5}
links:
  - {between: [west, metro], rate_mbps: 10, delay_ms: 6}
  - {between: [station, metro], rate_mbps: 10, delay_ms: 6}
  - {between: [east, metro], rate_mbps: 10, delay_ms: 6}
  - {between: [metro, cloud], rate_mbps: 1.5, delay_ms: 45}
radio: {model: shared, channels: 2, bandwidth_mhz: 1.5, handover_ms: 50}
ues:
  - {count: 7, cpus: 0.06, compute_power_w: 1.0, mobility: {scatter: {distance_m: [10, 90]}}}
  - {count: 3, cpus: 0.16, compute_power_w: 2.0, mobility: {scatter: {distance_m: [10, 90]}}}
  - count: 8
    cpus: 0.06
    compute_power_w: 1.0
    mobility: {waypoints_m: [[-400, 20], [400, 20]], speed_mps: 16, spacing_m: 2}
  - count: 7
    cpus: 0.1
    compute_power_w: 1.5
    mobility: {waypoints_m: [[380, -20], [20, -20]], speed_mps: 14, spacing_m: 2}
service: {ue_state_mb: 0.25, rewrite_kb: 8, max_per_node: 2}
clustering: {load_tasks: 3}
cost: {latency_weight: 0.8, energy_weight: 0.2, miss_weight: 0.2}
agents: {partition: greedy, offload: fastest, migration: nearest}
