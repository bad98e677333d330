"""The parameter tables in docs/ are the declarations. DEPTHSR_UPDATE_DOCS=1 rewrites them."""

import os
import re
from pathlib import Path

import pytest

from depthsr_ros.nodes.runtime.settings import PreviewSettings, ReplaySettings
from depthsr_ros.settings import NodeSettings
from depthsr_ros.training.trainer_settings import TrainerSettings

DOCS = Path(__file__).parents[2] / "docs"


def table(group):
    lines = ["| Parameter | Default | Range | Meaning |", "|---|---|---|---|"]
    for name, declared in group.declarations().items():
        default = str(declared.default).lower() if isinstance(declared.default, bool) else declared.default
        allowed = "{:.10g} to {:.10g}".format(*declared.limits) if declared.limits else ""
        allowed = allowed or ", ".join(f"`{choice}`" for choice in declared.choices or ())
        lines.append(
            f"| `{name}` | {f'`{default}`' if default != '' else ''} | {allowed} | {declared.help} |"
        )
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("group", [NodeSettings, ReplaySettings, PreviewSettings, TrainerSettings])
def test_the_table_is_current(group):
    page = DOCS / ("training.md" if group is TrainerSettings else "node.md")
    text = page.read_text(encoding="utf-8")
    found = re.search(rf"<!-- From {group.__name__}\b.*-->\n\n((?:\|.*\n)+)", text)
    if os.environ.get("DEPTHSR_UPDATE_DOCS"):
        page.write_text(text[: found.start(1)] + table(group) + text[found.end(1) :], encoding="utf-8")
        pytest.skip("rewritten")
    assert found[1] == table(group), "run: DEPTHSR_UPDATE_DOCS=1 pytest test/nodes/test_node_docs.py"
