import subprocess
import sys

HEAD = "from depthsr_ros.compute.jit import helper, kernel\n"
FILES = {
    "constants": "OFFSET = 1\n",
    "inner": HEAD + "@helper\ndef twice(x):\n    return 2 * x\n",
    "outer": HEAD + "from toy.inner import twice\n@helper\ndef relay(x):\n    return twice(x)\n",
    "bystander": HEAD + "@kernel\ndef other(x):\n    return 5 * x\n",
    "main": HEAD
    + "from toy.constants import OFFSET\nfrom toy.outer import relay\n"
    + "@kernel\ndef run(x):\n    return relay(x) + OFFSET\n",
}
SCRIPT = """
from toy.bystander import other
from toy.main import run
print(run(10), other(1), len(run.stats.cache_hits), len(other.stats.cache_hits))
"""


def test_a_kernel_is_compiled_again_just_when_something_that_it_reaches_changes(tmp_path):
    def run_with(**changed):
        for name, text in changed.items():
            (tmp_path / "toy" / f"{name}.py").write_text(text)
        return subprocess.check_output([sys.executable, "-Bc", SCRIPT], cwd=tmp_path, text=True).split()

    (tmp_path / "toy").mkdir()
    assert run_with(**FILES) == ["21", "5", "0", "0"]
    assert run_with(inner=FILES["inner"].replace("2 *", "3 *")) == ["31", "5", "0", "1"]
    assert run_with(constants="OFFSET = 2\n") == ["32", "5", "0", "1"]
