"""The cameras that the shipped dictionaries are trained for."""

from depthsr_ros.simulation.sensor import Sensor
from depthsr_ros.simulation.sensors import STEREO, STRUCTURED_LIGHT, TOF_BLANKING, TOF_BLURRED

PLAIN = (
    *(
        Sensor(sampling, noise)
        for noise in (0.0, 0.002, 0.004, 0.008)
        for sampling in ("point", "mixed", "jagged")
    ),
    Sensor("mixed", noise=0.015),
    Sensor("point", noise=0.002, noise_growth=1),
    Sensor("jagged", noise=0.001, noise_growth=1, step=STRUCTURED_LIGHT.step),
)
"""White noise, and no holes."""

REALISTIC = (STEREO, STRUCTURED_LIGHT, TOF_BLANKING, TOF_BLURRED)

BLEND = (*PLAIN, *REALISTIC, *PLAIN * 2, *(*PLAIN[3:9], *PLAIN[1:9:3]) * 4)
"""Sharp, quiet cameras come most often, or the realistic ones would cost them accuracy."""
