# The node's parameters at their defaults. docs/node.md says what each means.
/**:
  ros__parameters:
    bundle: ""  # A folder, or `fast`. Empty: the default.
    allow_bundle_swap: false
    backend: auto  # auto, tensorrt, cuda or cpu
    gpu_id: 0
    method: fused
    known_threshold: -1.0  # From 0 to 1. Below 0: the bundle's own.
    unknown_threshold: -1.0
    cameras: [""]  # One camera. For several: [front, rear]
    autostart: true
    hang_s: 60.0
    vehicle: false
    autoware: none  # none, beside or replace
    label_map: ""

    # The rest holds for every camera. To set one camera's, put it under the camera's name:
    #   rear:
    #     max_rate_hz: 5.0
    input_reliability: auto
    input_depth: 5
    output_reliability: reliable
    max_rate_hz: 0.0
    crop: [0, 0, 0, 0]  # x, y, width, height
    ignore_mask: ""  # A file that marks the bonnet and mirrors.
    tracking: true
    confirm_s: 0.4

    drivable: road  # road or paved
    pixels: auto  # auto, raw or rectified
    base_frame: base_link
    road_z_m: 0.0
    height_m: 0.0  # 0: the pose is on /tf_static.
    pitch_deg: 0.0
    pitch_sigma_deg: 0.5
    max_range_m: 50.0
    front_m: 0.0
    corridor_m: 2.0

    silence_s: 1.5
    frozen_after_s: 1.0  # 0 for a simulator or a still picture.
    deadline_s: 1.5
    max_age_s: 0.0
