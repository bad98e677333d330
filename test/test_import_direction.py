"""The package's parts import one way, and only nodes/ needs ROS."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "depthsr_ros"
ORDER = [
    *("base", "settings", "compute", "filters", "fusion", "dictionary", "reconstruction", "upscaler"),
    *("geometry", "messages", "files", "stream", "bags", "recordings", "simulation", "conversion"),
    *("training", "evaluation", "benchmark", "nodes", "cli", "executables"),
]
"""Each may import those before it."""
ROS = {"rclpy", "rcl_interfaces", "sensor_msgs", "std_msgs", "diagnostic_msgs", "cv_bridge"}


def imported(source):
    """Dotted names, wherever the import stands."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ("." * node.level + f"{node.module}.{alias.name}" for alias in node.names)


def faults(part, source):
    for name in imported(source):
        root, target, *_ = [*name.split("."), ""]
        is_ours = root == "depthsr_ros" and target
        if not root or (is_ours and target not in ORDER[: ORDER.index(part) + 1]):
            yield name
        if root in ROS and part != "nodes":
            yield name


def modules():
    for path in PACKAGE.rglob("*.py"):
        part = Path(path.relative_to(PACKAGE).parts[0]).stem
        if part != "__init__":
            yield part, path


def test_every_part_has_its_place():
    assert {part for part, _ in modules()} <= set(ORDER)


def test_imports_point_one_way_and_only_nodes_import_ros():
    found = {str(path): list(faults(part, path.read_text(encoding="utf-8"))) for part, path in modules()}
    assert not {path: names for path, names in found.items() if names}


def test_the_check_sees_each_kind_of_fault():
    wrong = [
        "from depthsr_ros.evaluation import x",
        "def f():\n import rclpy.node",
        "from depthsr_ros import Stream",
    ]
    for source in [*wrong, "from ..evaluation import x"]:
        assert list(faults("training", source))
    assert not list(faults("training", "from depthsr_ros.simulation import faults"))
