"""How wide the vector registers of numba's target processor are."""

from llvmlite import binding
from numba.core import codegen, config

_PROBE = "define <16 x float> @probe(<16 x float> %x) { %y = fadd <16 x float> %x, %x ret <16 x float> %y }"


def floats_a_register() -> int:
    """16 with AVX-512, 8 with AVX, and otherwise 4, as with SSE and NEON.

    NUMBA_CPU_NAME and NUMBA_CPU_FEATURES choose the target. Only LLVM knows what a name implies, so it
    compiles one addition, and the registers that it uses tell.
    """
    codegen.initialize_llvm()
    name, features = config.CPU_NAME, config.CPU_FEATURES  # type: ignore[attr-defined]
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name() if name is None else name,
        features=codegen.get_host_cpu_features() if features is None else features,
    )
    assembly = machine.emit_assembly(binding.parse_assembly(_PROBE))
    return 16 if "%zmm" in assembly else 8 if "%ymm" in assembly else 4
