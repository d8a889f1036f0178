# The vehicle profile, for cameras of 10 Hz or more. docs/vehicle.md explains it.
/**:
  ros__parameters:
    vehicle: true
    max_age_s: 0.3
    deadline_s: 0.1
    silence_s: 0.5
    hang_s: 2.0
