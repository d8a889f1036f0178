# Merge into your Nav2 parameters, keeping your own plugins and sources. docs/planners.md explains it.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, camera_layer, inflation_layer]
      # A layer of its own, so that the camera clears only what the camera marked.
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        min_obstacle_height: -1.0
        max_obstacle_height: 2.0
        observation_sources: obstacles view
        obstacles:
          topic: /cgs_detector/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
          obstacle_max_range: 10.0
          expected_update_rate: 1.0  # Seconds. After that the costmap is no longer current.
        view:
          topic: /cgs_detector/view
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
          raytrace_min_range: 1.0  # The nearest floor that the camera sees.
          raytrace_max_range: 12.0

collision_monitor:
  ros__parameters:
    source_timeout: 1.0
    observation_sources: [scan, camera]
    camera:
      type: pointcloud
      topic: /cgs_detector/obstacles
      min_height: -1.0
      max_height: 2.0
      enabled: true
