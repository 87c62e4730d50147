"""Every speed and memory benchmark, as the tables of docs/performance.md: `make benchmark`."""

import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

BENCHMARKS = (
    "default_path",
    "many_samples",
    "single_predict",
    "resampling",
    "kernel_sums",
    "neighbors",
    "large_predict",
    "fit_overhead",
    "start_up",
    "growth",
    "streaming",
)

if __name__ == "__main__":
    libraries = ", ".join(f"{n} {version(n)}" for n in ("numpy", "quapy", "mlquantify"))
    print(f"{platform.platform()}, {os.cpu_count()} cores, {libraries}")
    failed = []
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")]).returncode:
            failed.append(name)
    sys.exit(f"Failed, or missed its aim: {', '.join(failed)}" if failed else 0)
