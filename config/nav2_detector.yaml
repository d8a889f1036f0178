# What nav2.launch.py changes of the node's defaults. The sizes are those of Nav2's stock robot: give your own.
/**:
  ros__parameters:
    drivable: paved
    front_m: 0.22
    corridor_m: 0.5
