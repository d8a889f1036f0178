# The node's parameters at their defaults. docs/node.md says what each means.
/**:
  ros__parameters:
    bundle: ""  # Empty: the bundle that ships in the package.
    backend: auto  # auto, tensorrt, cuda or cpu
    gpu_id: 0
    method: fused
    known_threshold: -1.0  # From 0 to 1. Below 0: the bundle's own.
    unknown_threshold: -1.0
    ignore_mask: ""  # A file that marks the bonnet and mirrors.
    autostart: true
