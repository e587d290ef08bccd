# Three vehicles pass three cells. A detector reads their cameras, and a tracker follows them from cell to cell.
version: 1
duration_s: 40
workload:
  model: hf:facebook/detr-resnet-50
  input_size: [192, 256]
  images: frames
  arrivals: periodic
  rate_hz: 1
stations:
  grid: {rows: 1, columns: 3, spacing_m: 500}
  cpus: 0.5
  backhaul: {rate_mbps: 200, delay_ms: 15}
radio: {handover_ms: 50}
ues:
  - {count: 3, cpus: 0.05, mobility: {waypoints_m: [[0, 20], [1000, 20]], speed_mps: 30}}
service: {app: "tracker.py:Tracker"}
agents: {partition: greedy, offload: none, migration: nearest}
