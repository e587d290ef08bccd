# Cameras, glasses and phones share a star, and wrong answers, late ones and the servers' energy all count.
version: 1
duration_s: 40
compute: cached
workloads:
  cameras: {model: resnet18, codec: learned, input_codec: jpeg, rate_hz: 1.7, deadline_ms: 500, give_up_s: 5}
  glasses: {model: mobilenetv2, codec: int4, input_codec: jpeg, rate_hz: 1.5, deadline_ms: 150, give_up_s: 5}
  phones:
    model: resnet18
    codec: int4
    input_codec: jpeg
    rate_hz: 0.65
    bursts: [{at_s: 8, for_s: 4, factor: 3, every_s: 16}]
    deadline_ms: 350
    give_up_s: 5
nodes:
  - {name: hall, role: edge, cpus: 0.24, busy_power_w: 2.0, position_m: [0, 0], range_m: 200}
  - {name: store, role: edge, cpus: 0.08, busy_power_w: 0.8, position_m: [240, 0], range_m: 200}
  - {name: rack, role: router, cpus: 0.12, busy_power_w: 3}
  - {name: cloud, role: cloud, cpus: 0.6, busy_power_w: 9}
links:
  - {between: [hall, rack], rate_mbps: 10, delay_ms: 3}
  - {between: [store, rack], rate_mbps: 10, delay_ms: 3}
  - {between: [rack, cloud], rate_mbps: 1.0, delay_ms: 35}
radio: {model: shared, channels: 2, bandwidth_mhz: 0.45}
ues:
  - count: 5
    workload: cameras
    cpus: 0.04
    compute_power_w: 1.0
    mobility: {scatter: {distance_m: [20, 100]}}
  - count: 6
    workload: glasses
    cpus: 0.05
    compute_power_w: 0.6
    mobility: {random_waypoint: {area_m: [[-20, -60], [260, 60]], pause_s: [0, 4]}, speed_mps: [2, 5]}
  - count: 6
    workload: phones
    cpus: 0.15
    compute_power_w: 2.0
    mobility: {scatter: {center_m: [240, 0], distance_m: [20, 100]}}
service: {ue_state_mb: 0.2, rewrite_kb: 8, max_per_node: 2}
cost:
  latency_weight: 0.7
  energy_weight: 0.3
  error_weight: 0.15
  miss_weight: 0.15
  server_energy_weight: 0.03
agents: {partition: greedy, offload: fastest, migration: nearest}
