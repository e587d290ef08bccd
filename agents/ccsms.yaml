# The settings of the shipped `ccsms` checkpoint: splitbed train agents/ccsms.yaml
version: 1
algorithm: ccsms
# With no scenario it trains on random scenarios beside the other slots' agents, and so serves any of them.
form: path
seed: 1
steps: 240000
episode_s: 60
hidden: [16, 16]
learning_rate: 0.001
discount: 0.92
batch: 256
updates_per_episode: 25
temperature: 0.015
caution: 0.3
