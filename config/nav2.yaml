# Merge into your Nav2 parameters, keeping your own plugins and sources. docs/planners.md explains it.
# The costmaps serve Humble and Jazzy alike. On Humble, take the collision monitor from nav2_humble.yaml.
local_costmap:
  local_costmap:
    ros__parameters:
      # Nav2 clears nothing unless the map reaches past raytrace_min_range.
      width: 16
      height: 16
      plugins: [voxel_layer, camera_layer, inflation_layer]
      # A layer of its own, so that the camera clears only what the camera marked.
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        min_obstacle_height: -1.0
        max_obstacle_height: 2.0
        observation_sources: obstacles view alive
        alive:  # Marks nothing. If the node dies, the costmap is no longer current, and the controller waits.
          topic: /cgs_detector/keep_out
          data_type: PointCloud2
          marking: true
          clearing: false
          obstacle_max_range: 0.0
          expected_update_rate: 1.0
        obstacles:
          topic: /cgs_detector/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
          obstacle_max_range: 10.0
        view:
          topic: /cgs_detector/view
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
          raytrace_min_range: 6.5  # No less than the distance of the nearest floor that the camera sees.
          raytrace_max_range: 12.0

global_costmap:
  global_costmap:
    ros__parameters:
      plugins: [static_layer, obstacle_layer, camera_layer, inflation_layer]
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
        view:
          topic: /cgs_detector/view
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -1.0
          max_obstacle_height: 2.0
          raytrace_min_range: 6.5
          raytrace_max_range: 12.0

collision_monitor:
  ros__parameters:
    source_timeout: 1.0
    polygons: [FootprintApproach, CameraStop]
    FootprintApproach:
      sources_names: [scan]
    CameraStop:
      type: velocity_polygon
      action_type: stop
      min_points: 6
      sources_names: [camera]
      enabled: true
      holonomic: false
      velocity_polygons: [forward, backward_or_turning]
      forward:
        points: "[[0.8, 0.3], [0.8, -0.3], [0.0, -0.3], [0.0, 0.3]]"
        linear_min: 0.001
        linear_max: 100.0
        theta_min: -100.0
        theta_max: 100.0
      backward_or_turning:
        points: "[[-0.05, 0.3], [-0.05, -0.3], [-0.8, -0.3], [-0.8, 0.3]]"
        linear_min: -100.0
        linear_max: 0.001
        theta_min: -100.0
        theta_max: 100.0
    observation_sources: [scan, camera]
    camera:
      type: pointcloud
      topic: /cgs_detector/keep_out
      min_height: -1.0
      max_height: 2.0
      enabled: true
