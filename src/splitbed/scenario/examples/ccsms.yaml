# The setting of the CCSMS paper, for the twin: platoons drive between nine stations. The paper gives few
# numbers, so most are our own choice. With 200 devices the servers are 69 % busy on average.
version: 1
duration_s: 60
workload:
  synthetic: {size_mbit: [0.5, 2], cycles_per_bit: 500, deadline_ms: [500, 1000]}
  arrivals: per_slot
  rate_hz: 1.0
stations:
  grid: {rows: 3, columns: 3, spacing_m: 500}
  cpus: 20    # GHz, since the tasks are synthetic
  range_m: 400
  backhaul: {rate_mbps: 1000, delay_ms: 10}
radio: {model: shared, channels: 1, bandwidth_mhz: 20}
ues:
  - {count: 200, cpus: 1, mobility: {platoons: {size: [5, 10], length_m: 20}, speed_mps: 30}}
service: {ue_state_mb: 1, strategy: cold}
clustering: {max_hosted_ues: 30, command_via: source}
agents: {partition: edge, offload: none, migration: "ccsms:paper"}
