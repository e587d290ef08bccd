# A crowd shares three narrow channels, so each sender's cut, channel and power slow the rest.
version: 1
duration_s: 40
compute: cached
workload: {model: resnet18, codec: learned, input_codec: jpeg, rate_hz: 0.85, deadline_ms: 500, give_up_s: 5}
nodes:
  - {name: stage, role: edge, cpus: 0.45, position_m: [0, 0], range_m: 200}
  - {name: gates, role: edge, cpus: 0.3, position_m: [180, 0], range_m: 200}
links:
  - {between: [stage, gates], rate_mbps: 50, delay_ms: 3}
radio: {model: sinr, channels: 3, bandwidth_mhz: 0.18, max_power_w: 0.5}
ues:
  - {count: 10, cpus: 0.05, compute_power_w: 0.8, mobility: {scatter: {distance_m: [10, 90]}}}
  - {count: 8, cpus: 0.12, compute_power_w: 1.5, mobility: {scatter: {distance_m: [10, 90]}}}
  - count: 6
    cpus: 0.08
    compute_power_w: 1.0
    mobility: {scatter: {center_m: [180, 0], distance_m: [10, 70]}}
  - count: 4
    cpus: 0.2
    compute_power_w: 2.5
    mobility: {waypoints_m: [[170, 15], [20, 15]], speed_mps: 3, spacing_m: 3}
service: {ue_state_mb: 0.1, rewrite_kb: 8, max_per_node: 2}
cost: {latency_weight: 0.5, energy_weight: 0.5}
agents: {partition: greedy, offload: fastest, migration: nearest}
