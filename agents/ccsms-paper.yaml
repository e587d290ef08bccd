# CCSMS in the paper's form and cost, shipped as `ccsms:paper`: splitbed train agents/ccsms-paper.yaml
version: 1
algorithm: ccsms
# With no scenario it trains on the built-in `ccsms`, with varied numbers of UEs, speeds and servers.
seed: 1
clustering: true
steps: 40000
hidden: [128, 128]
learning_rate: 0.001
discount: 0.8
delay_weight: 0.7
temperature: 0.02
