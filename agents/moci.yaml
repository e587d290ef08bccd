# The settings of the shipped `moci` checkpoint: splitbed train agents/moci.yaml
version: 1
algorithm: moci
# With no scenario it trains on random scenarios beside the other slots' agents, and so serves any of them.
form: path
seed: 1
steps: 2400000
learning_rate: 0.003
critic: lstm
wasserstein_weight: 0.1
