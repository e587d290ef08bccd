# Traffic on the streets of central Melbourne, between five real base stations.
# The sites are from ACMA's register, by way of the EUA data set (github.com/swinedge/eua-dataset, MIT).
# The map is turned by 20 degrees, so that x runs along Bourke Street, from its corner with Elizabeth Street.
# Servers, links and traffic are made up.
version: 1
duration_s: 45
compute: cached
workload: {model: resnet18, codec: int4, input_codec: jpeg, rate_hz: 1.0, deadline_ms: 400, give_up_s: 5}
nodes:
  # -37.814989, 144.960908
  - {name: bourke-queen, role: edge, cpus: 0.12, position_m: [-231, -2], range_m: 360}
  # -37.813447, 144.966028
  - {name: bourke-swanston, role: edge, cpus: 0.15, position_m: [250, 5], range_m: 360}
  # -37.812857, 144.968430
  - {name: bourke-russell, role: edge, cpus: 0.3, position_m: [471, -6], range_m: 360}
  # -37.816122, 144.964421
  - {name: collins-elizabeth, role: edge, cpus: 0.4, position_m: [16, -226], range_m: 360}
  # -37.812150, 144.961955
  - {name: lonsdale-elizabeth, role: edge, cpus: 0.1, position_m: [-37, 262], range_m: 360}
links:
  - {between: [bourke-queen, collins-elizabeth], rate_mbps: 40, delay_ms: 8}
  - {between: [collins-elizabeth, bourke-swanston], rate_mbps: 40, delay_ms: 8}
  - {between: [bourke-swanston, bourke-russell], rate_mbps: 100, delay_ms: 3}
  - {between: [bourke-swanston, lonsdale-elizabeth], rate_mbps: 10, delay_ms: 12}
  - {between: [lonsdale-elizabeth, bourke-queen], rate_mbps: 10, delay_ms: 12}
radio: {model: shared, channels: 2, bandwidth_mhz: 3, shadowing_db: 6, handover_ms: 50}
ues:
  - count: 14
    cpus: 0.07
    compute_power_w: 1.5
    mobility:
      speed_mps: [9, 14]
      # Queen, Elizabeth, Swanston and Russell Streets; Collins, Bourke and Lonsdale Streets.
      platoons: {size: [2, 4], roads_x_m: [-231, 0, 235, 465], roads_y_m: [-230, 0, 235]}
  - count: 6
    cpus: 0.13
    compute_power_w: 2.0
    mobility: {random_waypoint: {area_m: [[0, -15], [235, 15]], pause_s: [0, 5]}, speed_mps: [1, 2]}
service: {ue_state_mb: 0.6, rewrite_kb: 16, max_per_node: 2}
clustering: {load_tasks: 4}
cost: {latency_weight: 0.7, energy_weight: 0.3, migration_weight: 0.02}
agents: {partition: greedy, offload: fastest, migration: nearest}
