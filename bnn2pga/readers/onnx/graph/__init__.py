"""An ONNX file as a list of nodes in one spelling, with its constants and inputs."""
