"""`depthsr evaluate`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from depthsr_ros.base.atomic import atomic_output
from depthsr_ros.cli.options import add_intrinsics, add_settings, read_settings
from depthsr_ros.cli.report import add_report_arguments, given_settings, report
from depthsr_ros.evaluation.baselines import Method
from depthsr_ros.evaluation.clip import is_from_a_camera, read_clip
from depthsr_ros.evaluation.colour import colour_protocol
from depthsr_ros.evaluation.costmap import RIGS, costmap_protocol
from depthsr_ros.evaluation.figures import comparison
from depthsr_ros.evaluation.middlebury import middlebury_protocol
from depthsr_ros.evaluation.protocols import BLURRED, PROTOCOLS, Study
from depthsr_ros.evaluation.recorded import RECORDING_PROTOCOLS, recording_protocol
from depthsr_ros.evaluation.tables import Table
from depthsr_ros.evaluation.trials import Trial
from depthsr_ros.evaluation.truth import MAX_SCENES, Scene, generated_scenes, read_scenes
from depthsr_ros.recordings.opening import open_recording
from depthsr_ros.recordings.recording import FIND_COLOUR, Recording
from depthsr_ros.settings import Settings
from depthsr_ros.simulation.courses import COURSES
from depthsr_ros.simulation.sensor import SAMPLINGS

_ON_TRUTH = {**PROTOCOLS, "colour": colour_protocol}
_WITH_SOURCE = (*_ON_TRUTH, *RECORDING_PROTOCOLS)
_SERVED_PROTOCOLS = {
    "source": (*_WITH_SOURCE, "middlebury"),
    "topic": _WITH_SOURCE,
    "input.unit_m": _WITH_SOURCE,
    "pictures": _WITH_SOURCE,
    "sampling": tuple(_ON_TRUTH),
    "rgb": ("colour",),
    "first": RECORDING_PROTOCOLS,
    "intrinsics": RECORDING_PROTOCOLS,
    "input.calibration": RECORDING_PROTOCOLS,
    "camera": ("costmap",),
    "course": ("costmap",),
    "cloud": ("costmap",),
    "fusion": ("costmap", *RECORDING_PROTOCOLS),
}
"""By option, or group of them. Any other protocol refuses it."""


def _say(sentence: str) -> None:
    print(sentence, file=sys.stderr)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "On ground truth, each protocol runs several scales, and both kinds of edges (the paper protocol: "
        "both methods, with soft edges). Giving --scale, --edges or --method runs that one alone."
    )
    parser.add_argument(
        "source",
        nargs="?",
        type=Path,
        help="A recording or ground truth: a bag, a folder or a file. Default: generated scenes.",
    )
    parser.add_argument(
        "--protocol",
        choices=(*RECORDING_PROTOCOLS, *_ON_TRUTH, "middlebury", "costmap"),
        help="Default: recording for a camera's frames (it finds still or moving), else camera.",
    )
    parser.add_argument("--topic", default="", help="The bag's depth topic, if it has several.")
    parser.add_argument(
        "--rgb", default="", metavar="SOURCE", help="Colour: the truth's pictures. Default: those beside it."
    )
    parser.add_argument("--first", type=int, default=0, metavar="N", help="Recording: skip this many frames.")
    add_intrinsics(parser, "Recording: in pixels.")
    for name, choices, protocol in (
        ("sampling", (*SAMPLINGS, BLURRED), "Ground truth"),
        ("camera", RIGS, "Costmap"),
        ("course", COURSES, "Costmap"),
    ):
        summary = f"{protocol}: run only this one; may be repeated."
        parser.add_argument(f"--{name}", choices=choices, action="append", default=[], help=summary)
    parser.add_argument("--scenes", type=int, default=5, metavar="N", help="Scenes to generate. Default: 5.")
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="Of the noise and holes. Default: 0."
    )
    parser.add_argument("--pictures", type=Path, metavar="FOLDER", help="Draw one frame of each case here.")
    add_report_arguments(parser, without=("output", "rgb"))
    offered = (
        "input.calibration",
        "cloud.stride",
        "cloud.min_columns",
        "cloud.keep_nearest",
        "cloud.include_filled",
    )
    add_settings(parser, Settings, without=Settings.declarations().keys() - offered)


def run(arguments: argparse.Namespace) -> None:
    settings = read_settings(arguments, Settings())
    chosen = given_settings(settings, arguments)
    chosen.pop("input.unit_m", None)  # It is the unit of the files: scenes are in metres.
    if settings.dictionary and "scale" not in chosen:
        raise ValueError("a dictionary serves one scale: give --scale with --dictionary")
    if not 1 <= arguments.scenes <= MAX_SCENES:
        raise ValueError(f"--scenes must be from 1 to {MAX_SCENES}, not {arguments.scenes}")
    for name in ("seed", "first"):
        if getattr(arguments, name) < 0:
            raise ValueError(f"--{name} must be 0 or more, not {getattr(arguments, name)}")
    if not arguments.source and arguments.protocol in (*RECORDING_PROTOCOLS, "middlebury"):
        raise ValueError(f"the {arguments.protocol} protocol needs frames: name where they are")

    if arguments.rgb and not arguments.source:
        raise ValueError("--rgb needs the ground truth that it shows; generated scenes are painted")

    opens = arguments.source and arguments.protocol in (None, *_WITH_SOURCE)
    open_source = partial(
        open_recording,
        arguments.source,
        topic=arguments.topic,
        unit_m=settings.input.unit_m,
        colour=(arguments.rgb or FIND_COLOUR) if arguments.protocol == "colour" else "",
        with_grey=arguments.protocol == "paper",
    )
    with open_source() if opens else nullcontext() as source:
        protocol = arguments.protocol or _usual_protocol(source, arguments, chosen.get("scale", 1))
        _refuse_unused_options(protocol, arguments)
        for sentence in source.passed_over if source else ():
            _say(sentence)
        context = {"protocol": protocol, "settings": chosen, "seed": arguments.seed}
        if protocol == "costmap":
            tables: Iterable[Table] = costmap_protocol(
                chosen, arguments.camera, arguments.course, arguments.seed
            )
        elif protocol == "middlebury":
            tables = middlebury_protocol(arguments.source, chosen)
        elif source and protocol in RECORDING_PROTOCOLS:
            if chosen.get("scale", 1) != 1:
                raise ValueError("a recording is scored at scale 1 only: it holds nothing finer to judge by")
            clip = read_clip(source, arguments.first, _say)
            save = partial(_save_picture, arguments) if arguments.pictures else None
            tables = recording_protocol(clip, protocol, settings, arguments.intrinsics, _say, save)
        else:
            scenes = read_scenes(source) if source else generated_scenes(arguments.scenes)
            if source and protocol == "colour" and (bare := [s.name for s in scenes if s.rgb is None]):
                raise ValueError(f"{bare[0]} has no colour image; name their folder or topic with --rgb")
            context["scenes"] = [scene.name for scene in scenes]
            tables = _ON_TRUTH[protocol](_study(scenes, chosen, arguments))
    report(tables, arguments, settings.threads, **context)


def _usual_protocol(source: Recording | None, arguments: argparse.Namespace, scale: int) -> str:
    if source is None:
        return "camera"
    if not (source.topic or arguments.intrinsics or is_from_a_camera(source, arguments.first)):
        return "camera"
    if arguments.sampling or scale != 1:
        _say(f"With --scale or --sampling, {source.path} is taken as ground truth, not as a recording.")
        return "camera"
    return "recording"


def _refuse_unused_options(protocol: str, arguments: argparse.Namespace) -> None:
    for name, value in vars(arguments).items():
        served = _SERVED_PROTOCOLS.get(name) or _SERVED_PROTOCOLS.get(name.split(".")[0])
        if value and served and protocol not in served:
            option = str(value) if name == "source" else f"--{name}"
            raise ValueError(
                f"the {protocol} protocol has no use for {option}; it serves: {', '.join(served)}"
            )


def _study(scenes: list[Scene], chosen: Mapping[str, object], arguments: argparse.Namespace) -> Study:
    def draw(name: str, trial: Trial, methods: Mapping[str, Method]) -> None:
        if arguments.pictures:
            estimates = {title: method(trial.frame) for title, method in methods.items()}
            _save_picture(arguments, name, comparison(trial.truth, estimates, trial.scored, trial.scale))

    # The scenes are in metres by now.
    upscaling = {name: value for name, value in chosen.items() if name != "input.unit_m"}
    return Study(scenes, upscaling, arguments.sampling, arguments.seed, draw)


def _save_picture(arguments: argparse.Namespace, name: str, picture: np.ndarray) -> None:
    arguments.pictures.mkdir(parents=True, exist_ok=True)
    with atomic_output(arguments.pictures / f"{name}.png", arguments.overwrite) as path:
        path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
