# A minute of one camera, with each fault that the node must report or ride out. A shorter source is looped.
#   cgs hil config/scenario_faults.yaml --source drive_bag
name: camera faults
rate_hz: 10
frames: 500
sequence: true
stamps: now
fastdds_profile: fastdds.xml
cyclonedds_profile: cyclonedds.xml
faults:
  - {kind: dropout, at_frame: 60, seconds: 4}
  - {kind: corrupt, at_frame: 120, frames: 5}
  - {kind: black, at_frame: 180, seconds: 3}
  - {kind: frozen, at_frame: 240, seconds: 4}
  - {kind: burst, at_frame: 300, frames: 20}
  - {kind: time_jump, at_frame: 360, seconds: 30, frames: 10}
  - {kind: time_jump, at_frame: 430, seconds: -30, frames: 10}
limits:
  min_delivery: 0.99
  max_latency_p99_ms: 100
  worst_diagnostics: OK
  report_within_s: 3
  recover_within_s: 3
