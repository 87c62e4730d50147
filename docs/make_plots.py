"""Redraw the pages' images by running their own code: `python docs/make_plots.py [PAGE ...]`."""

import io
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
BLOCK = re.compile(
    r"^```python\n(.*?)^```\n(?:\n```text\n.*?^```\n)?(?:\n!\[[^\]]*\]\(([^)]+)\))?",
    re.DOTALL | re.MULTILINE,
)


def main() -> None:
    plt.switch_backend("agg")
    illustrated = [
        page.name for page in DOCS.glob("*.md") if "](images/" in page.read_text("utf-8")
    ]
    for name in sys.argv[1:] or illustrated:
        draw(DOCS / name)


def draw(page: Path) -> None:
    namespace: dict[str, object] = {}
    for code, image in BLOCK.findall(page.read_text(encoding="utf-8")):
        exec(code, namespace)
        if image:
            plt.savefig(drawn := io.BytesIO(), dpi=90)
            # A palette makes the file a third of the size.
            Image.open(drawn).convert("RGB").quantize(256).save(DOCS / image, optimize=True)
            plt.close("all")


if __name__ == "__main__":
    main()
