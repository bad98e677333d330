"""What a process needs of Fast DDS so that frames of many megabytes are neither late nor lost."""

from depthsr_ros.nodes.transport.profile import PROFILE_VARIABLES, TRANSPORTS_VARIABLE, profile_xml
from depthsr_ros.nodes.transport.segments import MIB

__all__ = ["MIB", "PROFILE_VARIABLES", "TRANSPORTS_VARIABLE", "profile_xml"]
