"""`depthsr train OUT`."""

from __future__ import annotations

import argparse
from typing import Any

from tqdm import tqdm

from depthsr_ros.cli.options import add_settings, read_settings
from depthsr_ros.evaluation.verdict import judge
from depthsr_ros.training.recordings import Listen
from depthsr_ros.training.trainer import train
from depthsr_ros.training.trainer_settings import TrainerSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    declared = TrainerSettings.declarations()
    parser.add_argument("output", metavar="OUT", help=declared["output"].help)
    parser.add_argument("--overwrite", action="store_true", help=declared["overwrite"].help)
    add_settings(parser, TrainerSettings, without=("output", "overwrite"))


def run(arguments: argparse.Namespace) -> int | None:
    settings = read_settings(arguments, TrainerSettings())
    if settings.listens:
        from depthsr_ros.nodes.trainer_node import listener, run_trainer  # Nothing else needs ROS.

        def body(node: Any) -> None:
            with listener(node, settings.timeout_s, tqdm.write) as listen:
                _train(settings, listen)

        return run_trainer(body)
    _train(settings, None)
    return None


def _train(settings: TrainerSettings, listen: Listen | None) -> None:
    # disable=None shows the bar on a terminal only.
    with tqdm(total=1, bar_format="{l_bar}{bar}| {elapsed}<{remaining}", leave=False, disable=None) as bar:

        def advance(phase: str, share: float) -> None:
            bar.set_description(phase, refresh=False)
            bar.update(min(share, 1) - bar.n)

        train(settings, judge, bar.write, advance, listen)
