"""What to tell a user who lacks an optional library."""

_SUPPLIERS = {
    "cv2": "install python3-opencv, or this package's `opencv` extra",
    "rosbags": "install this package's `bags` extra",
    "mcap": "install this package's `bags` extra",
    "zstandard": "install python3-zstandard, or this package's `bags` extra",
    "rclpy": "source ROS 2, or run `make setup`",
}


def explain_missing(error: ModuleNotFoundError) -> str:
    library = str(error.name).split(".")[0]
    return f"{library} is not installed; {_SUPPLIERS.get(library, 'see docs/install.md')}"
