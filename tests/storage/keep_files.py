"""Add a file to `kept` for each model and result that has none: python tests/storage/keep_files.py

A file that a release has shipped with is never written again. Every model is fitted on the
simulated rows of `support.tables`.
"""

import json
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import saved


def main():
    record = saved.KEPT / "expected.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for name in (*saved.MODELS, *saved.TASKS):
        if not (path := saved.KEPT / f"{name}.pyquant").exists():
            model = saved.TASKS[name][0]() if name in saved.TASKS else saved.fitted(name)
            model.save(path)
            expected[name] = saved.prediction(name, model).tolist()
    for name, make in saved.RESULTS.items():
        if not (path := saved.KEPT / f"{name}.result.json").exists():
            make().to_json(path)
    lines = (f"{json.dumps(name)}: {json.dumps(shares)}" for name, shares in expected.items())
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
