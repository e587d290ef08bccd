# Three villages hang on a chain of slow radio links, with a fast cloud at its far end.
version: 1
duration_s: 45
compute: cached
workload: {model: resnet18, codec: learned, input_codec: jpeg, rate_hz: 1.3, deadline_ms: 600, give_up_s: 5}
nodes:
  - {name: hamlet, role: edge, cpus: 0.08, position_m: [0, 0], range_m: 350}
  - {name: village, role: edge, cpus: 0.12, position_m: [500, 0], range_m: 350}
  - {name: town, role: edge, cpus: 0.2, position_m: [1000, 0], range_m: 350}
  - {name: cloud, role: cloud, cpus: 0.8}
links:
  - {between: [hamlet, village], rate_mbps: 0.8, delay_ms: 5}
  - {between: [village, town], rate_mbps: 1.5, delay_ms: 5}
  - {between: [town, cloud], rate_mbps: 2, delay_ms: 15}
radio: {model: shared, channels: 2, bandwidth_mhz: 3}
ues:
  - count: 3
    cpus: 0.05
    compute_power_w: 0.8
    mobility: {scatter: {center_m: [0, 0], distance_m: [20, 120]}}
  - count: 2
    cpus: 0.14
    compute_power_w: 1.5
    mobility: {scatter: {center_m: [0, 0], distance_m: [20, 120]}}
  - count: 5
    cpus: 0.09
    compute_power_w: 1.2
    mobility: {scatter: {center_m: [500, 0], distance_m: [20, 120]}}
  - count: 3
    cpus: 0.05
    compute_power_w: 0.8
    mobility: {scatter: {center_m: [1000, 0], distance_m: [20, 120]}}
  - count: 3
    cpus: 0.05
    compute_power_w: 0.8
    mobility: {waypoints_m: [[120, 30], [1000, 30]], speed_mps: 19}
service: {ue_state_mb: 0.15, rewrite_kb: 4, max_per_node: 2}
cost: {latency_weight: 0.7, energy_weight: 0.3}
agents: {partition: greedy, offload: fastest, migration: nearest}
