std_msgs/Header header
DetectedObjectWithFeature[] feature_objects
