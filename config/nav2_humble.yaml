# A whole collision monitor for Humble, whose bringup has none. The robot's base must listen to cmd_vel_safe.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel
    cmd_vel_out_topic: cmd_vel_safe
    transform_tolerance: 0.2
    source_timeout: 5.0  # Humble forgets a source that is older.
    base_shift_correction: true
    stop_pub_timeout: 2.0
    polygons: [CameraStop]
    CameraStop:
      type: polygon
      action_type: stop
      points: [0.8, 0.3, 0.8, -0.3, 0.0, -0.3, 0.0, 0.3]
      max_points: 3
      enabled: true
    observation_sources: [camera]
    camera:
      type: pointcloud
      topic: /cgs_detector/keep_out
      min_height: -1.0
      max_height: 2.0
      enabled: true
