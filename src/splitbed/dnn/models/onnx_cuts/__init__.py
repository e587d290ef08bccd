"""Cuts a model as an ONNX graph: for those that torch.fx cannot trace, or that never were in torch."""
