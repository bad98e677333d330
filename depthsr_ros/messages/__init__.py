"""ROS messages, without ROS: decoders, builders and topic names."""
