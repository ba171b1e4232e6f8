"""The loops of the walk's kernel, as cuobjdump shows them."""

import collections
import os
import re
import shutil
import subprocess
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools/cuobjdump/bin"
CUOBJDUMP = shutil.which("cuobjdump", path=f"{TOOLS}:{os.environ['PATH']}")
INSTRUCTION = re.compile(r"^\s+/\*([0-9a-f]+)\*/\s+(?:@!?U?P\w+ +)?(\S+)(.*);", re.MULTILINE)


def cuobjdump(*arguments):
    environment = {**os.environ, "PATH": f"{Path(CUOBJDUMP).parent}:{os.environ['PATH']}"}  # it runs nvdisasm
    return subprocess.run([CUOBJDUMP, *arguments], env=environment, capture_output=True, text=True, check=True).stdout


def walk_loops(binary, rows):
    """For each row in the table's order, how often each form occurs in its loop on Hopper. None without such code."""
    names = re.findall(r"\w*walk_legs\w*", cuobjdump("-arch", "sm_90a", "-res-usage", binary))
    if not names:
        return None
    listing = cuobjdump("-arch", "sm_90a", "-sass", "-fun", names[0], binary)
    code = [(int(address, 16), form, operands) for address, form, operands in INSTRUCTION.findall(listing)]
    jumps = [(int(operands.split()[-1], 16), address) for address, form, operands in code if form == "BRA"]
    loops = sorted(((start, end) for start, end in jumps if start < end), key=lambda loop: loop[1] - loop[0])
    counts = []
    for row in range(rows):
        # multiplier_of() in kernels/instructions/operands.h, which is shown as a negative number
        multiplier = f"-{2**32 - 0x9E370001 - 2 * row:#x}"
        (marked,) = [address for address, _, operands in code if multiplier in operands]
        start, end = next(loop for loop in loops if loop[0] <= marked <= loop[1])
        counts.append(collections.Counter(form for address, form, _ in code if start <= address <= end))
    return counts
