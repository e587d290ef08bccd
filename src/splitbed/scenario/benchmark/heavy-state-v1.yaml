# Services stop while their large state is copied: a convoy leaves for good, and a shuttle keeps returning.
version: 1
duration_s: 45
compute: cached
workload: {model: resnet18, codec: int4, input_codec: jpeg, rate_hz: 1.5, deadline_ms: 400, give_up_s: 5}
nodes:
  - {name: depot, role: edge, cpus: 0.3, position_m: [0, 0], range_m: 330}
  - {name: gate, role: edge, cpus: 0.3, position_m: [400, 0], range_m: 330}
  - {name: yard, role: edge, cpus: 0.4, position_m: [800, 0], range_m: 330}
  - {name: quay, role: edge, cpus: 0.3, position_m: [800, 400], range_m: 330}
links:
  - {between: [depot, gate], rate_mbps: 100, delay_ms: 30}
  - {between: [gate, yard], rate_mbps: 100, delay_ms: 30}
  - {between: [yard, quay], rate_mbps: 50, delay_ms: 6}
radio: {model: shared, channels: 2, bandwidth_mhz: 5, handover_ms: 50}
ues:
  - count: 5
    cpus: 0.05
    compute_power_w: 1.5
    mobility: {waypoints_m: [[130, 20], [780, 20], [780, 150]], speed_mps: 18, spacing_m: 4}
  - count: 5
    cpus: 0.05
    compute_power_w: 1.5
    mobility: {waypoints_m: [[820, 120], [820, 290]], speed_mps: 20, spacing_m: 3}
  - count: 3
    cpus: 0.12
    compute_power_w: 2.5
    mobility: {scatter: {center_m: [0, 0], distance_m: [20, 100]}}
service: {ue_state_mb: 2.5, rewrite_kb: 32, strategy: cold, max_per_node: 2}
clustering: {timer_s: 5}
cost: {latency_weight: 0.7, energy_weight: 0.3, migration_weight: 0.05}
agents: {partition: greedy, offload: fastest, migration: nearest}
