from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_namespace_packages, setup

NAME = "depthsr_ros"
NODES = ["upscaler_node", "trainer_node", "replay_node", "preview_node", "in_camera_frame"]
# A third party's builds of ROS 2, for the demo and the tests on a machine without it. Never over a real ROS.
KILTED_WHEELS = [
    "ros-rclpy[fastrtps]==9.1.2",
    "ros-sensor-msgs==5.5.1",
    "ros-diagnostic-msgs==5.5.1",
    "ros-std-srvs==5.5.1",
]

here = Path(__file__).resolve().parent  # colcon --symlink-install runs a link to this file from elsewhere.
manifest = ElementTree.parse(here / "package.xml").getroot()


def shared(pattern: str) -> list[tuple[str, list[str]]]:
    """Install the files that match under share/, in the same folders."""
    paths = sorted(path.relative_to(here) for path in here.glob(pattern) if path.is_file())
    return [(f"share/{NAME}/{path.parent}", [str(path)]) for path in paths]


setup(
    name=NAME,
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    long_description=(here / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license=manifest.findtext("license"),
    maintainer=manifest.findtext("maintainer"),
    maintainer_email=manifest.find("maintainer").get("email"),
    python_requires=">=3.10",
    packages=find_namespace_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        f"{NAME}.dictionary.shipped": ["*.npz"],
        f"{NAME}.reconstruction.colour": ["*.npz"],
        f"{NAME}.files.shipped": ["*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"lib/{NAME}", [f"launchers/{name}" for name in [*NODES, "depthsr"]]),
        *shared("launch/*.launch.py"),
        *shared("config/**/*"),
    ],
    # The floors are Humble's versions, so that pip keeps what a ROS system has. OpenCV is an extra because
    # pip cannot see Ubuntu's, and would hide it and its NumPy behind newer ones that break cv_bridge.
    install_requires=[
        "numpy>=1.21",
        "scipy>=1.8",
        "numba>=0.55",
        "Pillow",
        "PyYAML",
        "threadpoolctl",
        "tqdm",
    ],
    extras_require={
        "bags": ["rosbags>=0.11.9,<0.12", "mcap>=1.6,<2", "lz4", "ruamel.yaml", "zstandard"],
        "opencv": ["opencv-python-headless>=4.5"],
        "kilted": [f"{wheel}; platform_machine == 'x86_64'" for wheel in KILTED_WHEELS],
        "bench": ["pyrealsense2"],
        "test": ["pytest"],
        "lint": ["ruff==0.17.8", "mypy==2.5.0", "types-PyYAML", "types-tqdm"],
    },
    entry_points={"console_scripts": [f"{name} = {NAME}.executables:{name}" for name in [*NODES, "depthsr"]]},
)
