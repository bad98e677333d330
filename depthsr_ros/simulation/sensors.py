"""Sensor models that resemble real cameras at about VGA resolution."""

from depthsr_ros.simulation.sensor import Sensor

STEREO = Sensor(
    "point",
    noise=0.003,
    noise_growth=1,
    correlation_px=4.0,
    correlated_share=0.95,
    shadow_px_m=21.0,
    blanked_px=1.2,
    dark_share=0.1,
    dropout_share=0.005,
    max_range_m=10.0,
)
"""Active stereo, like a RealSense D435."""

STRUCTURED_LIGHT = Sensor(
    "jagged",
    noise=0.001,
    noise_growth=1,
    step=0.00285,
    correlation_px=1.5,
    correlated_share=0.7,
    shadow_px_m=40.0,
    blanked_px=0.5,
    dark_share=0.05,
    max_range_m=8.0,
)
"""Like a Kinect v1."""

TOF_BLANKING = Sensor(
    "mixed",
    noise=0.0008,
    correlation_px=1.2,
    correlated_share=0.7,
    blur_px=0.3,
    blanked_px=1.0,
    dark_share=0.1,
    max_range_m=6.0,
)
"""Time of flight that withholds mixed pixels, like an Azure Kinect."""

TOF_BLURRED = Sensor("mixed", noise=0.005, blur_px=0.7, dark_share=0.1, max_range_m=7.5)
"""Time of flight that passes mixed pixels on, like a PMD camera."""
