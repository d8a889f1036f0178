# In place of Autoware's system/diagnostics/perception.yaml: its two checks, and the camera's state.
units:
  - path: /autoware/perception
    type: and
    list:
      - {type: diag, node: topic_state_monitor_object_recognition_objects, name: perception_topic_status}
      - {type: diag, node: topic_state_monitor_obstacle_segmentation_pointcloud, name: perception_topic_status}
      - {type: diag, node: cgs_detector, name: /sensing/camera/camera0/image_rect_color}
