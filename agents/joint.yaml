# The settings of the shipped `joint` checkpoint: splitbed train agents/joint.yaml
version: 1
algorithm: joint
# With no scenario it trains on random ones, and so serves any.
seed: 1
steps: 2400
