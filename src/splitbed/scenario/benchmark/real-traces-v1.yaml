# Cars send over a measured LTE uplink, and a bus's small server reaches the others over a measured 3G link.
# The traces are not ours to ship: `splitbed bench --data DIR` copies them to where this file names them.
version: 1
duration_s: 45
compute: cached
workload: {model: resnet18, codec: learned, input_codec: jpeg, rate_hz: 1.2, deadline_ms: 600, give_up_s: 5}
nodes:
  - {name: bus, role: edge, cpus: 0.1, position_m: [0, 1000], range_m: 50}
  - {name: ring-road, role: edge, cpus: 0.15, position_m: [0, 0], range_m: 400}
  - {name: centre, role: edge, cpus: 0.3, position_m: [600, 0], range_m: 400}
  - {name: cloud, role: cloud, cpus: 0.7}
links:
  - {between: [bus, centre], trace: ~/.cache/splitbed/traces/norway_bus_1, delay_ms: 25}
  - {between: [ring-road, centre], rate_mbps: 20, delay_ms: 12}
  - {between: [centre, cloud], rate_mbps: 20, delay_ms: 15}
radio: {channels: 2, bandwidth_mhz: 2, max_power_w: 0.8}
ues:
  - count: 7
    cpus: 0.07
    compute_power_w: 1.0
    mobility: {scatter: {center_m: [0, 1000], distance_m: [2, 8]}}
  - count: 5
    cpus: 0.06
    compute_power_w: 1.0
    mobility: {waypoints_m: [[100, 20], [700, 20]], speed_mps: 13}
    uplink_trace: ~/.cache/splitbed/traces/ATT-LTE-driving-2016.up
    uplink_stagger_s: 17
  - count: 4
    cpus: 0.14
    compute_power_w: 2.0
    mobility: {waypoints_m: [[500, -20], [-100, -20]], speed_mps: 13}
    uplink_trace: ~/.cache/splitbed/traces/ATT-LTE-driving-2016.up
    uplink_stagger_s: 23
service: {ue_state_mb: 0.3, rewrite_kb: 8, max_per_node: 2}
cost: {latency_weight: 0.7, energy_weight: 0.3}
agents: {partition: greedy, offload: fastest, migration: nearest}
