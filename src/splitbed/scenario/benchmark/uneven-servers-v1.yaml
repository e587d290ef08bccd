# A campus mesh whose crowds stand by its two weakest servers.
version: 1
duration_s: 40
compute: cached
workload: {model: resnet18, codec: learned, input_codec: jpeg, rate_hz: 1.2, deadline_ms: 400, give_up_s: 5}
nodes:
  - {name: canteen, role: edge, cpus: 0.08, position_m: [0, 0], range_m: 220}
  - {name: library, role: edge, cpus: 0.14, position_m: [250, 0], range_m: 220}
  - {name: lab, role: edge, cpus: 0.45, position_m: [250, 250], range_m: 220}
  - {name: gym, role: edge, cpus: 0.25, position_m: [0, 250], range_m: 220}
links:
  - {between: [canteen, library], rate_mbps: 50, delay_ms: 4}
  - {between: [library, lab], rate_mbps: 20, delay_ms: 6}
  - {between: [lab, gym], rate_mbps: 50, delay_ms: 4}
  - {between: [gym, canteen], rate_mbps: 10, delay_ms: 8}
radio: {model: shared, channels: 2, bandwidth_mhz: 2}
ues:
  - count: 7
    cpus: 0.06
    compute_power_w: 1.0
    mobility: {scatter: {center_m: [0, 0], distance_m: [10, 70]}}
  - count: 5
    cpus: 0.12
    compute_power_w: 1.5
    mobility: {scatter: {center_m: [250, 0], distance_m: [10, 70]}}
  - count: 2
    cpus: 0.25
    compute_power_w: 3.0
    mobility: {scatter: {center_m: [250, 250], distance_m: [10, 70]}}
  - count: 4
    cpus: 0.06
    compute_power_w: 1.0
    mobility: {waypoints_m: [[20, 230], [20, 20], [230, 20]], speed_mps: 7}
service: {ue_state_mb: 0.2, rewrite_kb: 8, max_per_node: 2}
clustering: {timer_s: 4}
cost: {latency_weight: 0.8, energy_weight: 0.2}
agents: {partition: greedy, offload: fastest, migration: nearest}
