# The best server slows without saying so, one link narrows, another is cut, and a worker dies.
version: 1
duration_s: 45
compute: cached
workload: {model: resnet18, codec: learned, input_codec: jpeg, rate_hz: 1.2, deadline_ms: 500, give_up_s: 5}
nodes:
  - {name: north, role: edge, cpus: 0.4, position_m: [200, 340], range_m: 320}
  - {name: west, role: edge, cpus: 0.12, position_m: [0, 0], range_m: 320}
  - {name: east, role: edge, cpus: 0.18, position_m: [400, 0], range_m: 320}
  - {name: cloud, role: cloud, cpus: 0.6}
links:
  - {between: [north, west], rate_mbps: 30, delay_ms: 5}
  - {between: [north, east], rate_mbps: 30, delay_ms: 5}
  - {between: [west, east], rate_mbps: 20, delay_ms: 8}
  - {between: [east, cloud], rate_mbps: 10, delay_ms: 30}
radio: {model: shared, channels: 2, bandwidth_mhz: 3}
ues:
  - count: 5
    cpus: 0.06
    compute_power_w: 1.0
    mobility: {scatter: {center_m: [200, 340], distance_m: [20, 100]}}
  - count: 5
    cpus: 0.1
    compute_power_w: 1.5
    mobility: {scatter: {center_m: [0, 0], distance_m: [20, 100]}}
  - count: 2
    cpus: 0.2
    compute_power_w: 2.5
    mobility: {scatter: {center_m: [400, 0], distance_m: [20, 100]}}
  - count: 4
    cpus: 0.06
    compute_power_w: 1.0
    mobility: {waypoints_m: [[380, 20], [20, 20], [190, 320]], speed_mps: 15}
service: {ue_state_mb: 0.3, rewrite_kb: 8, max_per_node: 2}
clustering: {timer_s: 5, load_tasks: 4}
cost: {latency_weight: 0.8, energy_weight: 0.2}
agents: {partition: greedy, offload: fastest, migration: nearest}
faults:
  - {at_s: 6, slow: north, factor: 4, for_s: 20}
  - {at_s: 16, degrade: [east, cloud], rate_mbps: 0.5, for_s: 10}
  - {at_s: 29, cut: [north, west], for_s: 8}
  - {at_s: 38, kill: "worker:east", for_s: 2}
