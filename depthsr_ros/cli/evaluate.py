"""`depthsr evaluate`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path

import cv2

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.cli.options import read_settings
from depthsr_ros.cli.report import add_report_arguments, given_settings, report
from depthsr_ros.evaluation.baselines import Method
from depthsr_ros.evaluation.figures import comparison
from depthsr_ros.evaluation.protocols import PROTOCOLS, Study
from depthsr_ros.evaluation.trials import Trial
from depthsr_ros.evaluation.truth import MAX_SCENES, generated_scenes, read_scenes
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.sensor import SAMPLINGS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each protocol runs several scales, and both kinds of edges (the paper protocol: both methods, "
        "with soft edges). Giving --scale, --edges or --method runs that one alone."
    )
    parser.add_argument(
        "truth",
        nargs="?",
        type=Path,
        help="Ground truth: a file, a folder or a bag. Default: generated scenes.",
    )
    parser.add_argument("--topic", default="", help="The bag's depth topic, if it has several.")
    parser.add_argument("--protocol", choices=PROTOCOLS, default="camera", help="Default: camera.")
    parser.add_argument(
        "--sampling",
        choices=SAMPLINGS,
        action="append",
        default=[],
        help="Run only this one; may be repeated.",
    )
    parser.add_argument("--scenes", type=int, default=5, metavar="N", help="Scenes to generate. Default: 5.")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="Of the noise and holes. Default: 0."
    )
    parser.add_argument("--pictures", type=Path, metavar="FOLDER", help="Draw each case's first scene here.")
    add_report_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    settings = read_settings(arguments, Settings())
    chosen = given_settings(settings, arguments)
    chosen.pop("input.unit_m", None)  # It is the unit of the files: scenes are in metres.
    if settings.dictionary and "scale" not in chosen:
        raise ValueError("a dictionary serves one scale: give --scale with --dictionary")
    if not 1 <= arguments.scenes <= MAX_SCENES:
        raise ValueError(f"--scenes must be from 1 to {MAX_SCENES}, not {arguments.scenes}")
    if arguments.seed < 0:
        raise ValueError(f"--seed must be 0 or more, not {arguments.seed}")
    if arguments.truth:
        with open_recording(arguments.truth, topic=arguments.topic, unit_m=settings.input.unit_m) as truth:
            scenes = read_scenes(truth)
        for sentence in truth.passed_over:
            print(sentence, file=sys.stderr)
    else:
        scenes = generated_scenes(arguments.scenes)

    def draw(name: str, trial: Trial, methods: Mapping[str, Method]) -> None:
        if arguments.pictures:
            estimates = {title: method(trial.frame) for title, method in methods.items()}
            picture = comparison(trial.truth, estimates, trial.scored, trial.scale)
            arguments.pictures.mkdir(parents=True, exist_ok=True)
            with atomic_output(arguments.pictures / f"{name}.png", arguments.overwrite) as path:
                path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())

    tables = PROTOCOLS[arguments.protocol](Study(scenes, chosen, arguments.sampling, arguments.seed, draw))
    names = [scene.name for scene in scenes]
    report(tables, arguments, settings.threads, scenes=names, settings=chosen, seed=arguments.seed)
