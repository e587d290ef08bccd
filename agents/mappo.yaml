# The settings of the shipped `mappo` checkpoint: splitbed train agents/mappo.yaml
version: 1
algorithm: mappo
form: path
seed: 1
steps: 2400000
learning_rate: 0.003
