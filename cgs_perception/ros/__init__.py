"""The only code that imports rclpy."""

NODE_NAME = "cgs_detector"
