from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="depthsr_ros",
    version="0.1.0",
    description="Hole filling, denoising and dictionary super-resolution for depth cameras in ROS 2",
    long_description=(Path(__file__).parent / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["depthsr_ros*"]),
    package_data={"depthsr_ros.dictionary": ["shipped/*.npz"]},
    install_requires=["numpy", "scipy", "numba", "PyYAML", "threadpoolctl", "tqdm"],
    entry_points={"console_scripts": ["depthsr = depthsr_ros.cli.main:main"]},
)
