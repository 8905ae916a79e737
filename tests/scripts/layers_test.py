"""Plants each kind of breach of the layers in a made-up tree."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LAYERS = Path(__file__).resolve().parents[2] / "scripts/lib/layers.py"


class Layers(unittest.TestCase):
    def problems_in(self, includes: dict[str, str]) -> list[str]:
        """Each file of the tree has one include, on its second line."""
        with tempfile.TemporaryDirectory() as folder:
            for name, header in includes.items():
                file = Path(folder, name)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(f"#pragma once\n#include {header}\n")
            run = subprocess.run([sys.executable, LAYERS, *includes], cwd=folder, capture_output=True, text=True)
        self.assertEqual(run.stderr, "")
        self.assertEqual(run.returncode, 1 if run.stdout else 0)
        return run.stdout.splitlines()

    def test_accepts_what_the_layers_allow(self) -> None:
        tree = {
            "cli/run.cpp": '"sim/simulate.hpp"',
            "sim/simulate.cpp": '"sim/jobs/jobs.hpp"',
            "sim/jobs/jobs.hpp": '"sim/simulate.hpp"',
            "sim/jobs/jobs.cpp": '"sim/engine/engine.hpp"',
            "sim/engine/engine.cpp": "<simgrid/s4u.hpp>",
            "calibrate/measure/main.cpp": '"real/options.hpp"',
            "tests/base/io_test.cpp": '"cli/commands.hpp"',
        }
        self.assertEqual(self.problems_in(tree), [])

    def test_refuses_each_wrong_include(self) -> None:
        breaches = [
            ("base/a.cpp", '"hardware/b.hpp"', "a folder may use only those before it"),
            ("base/a.cpp", "<hardware/b.hpp>", "a folder may use only those before it"),
            ("cli/a.cpp", '"tests/b.hpp"', "a folder may use only those before it"),
            ("viz/a.cpp", '"sim/b.hpp"', "this folder must build without sim/"),
            ("study/a.cpp", '"real/b.hpp"', "this folder must build without real/"),
            ("cli/a.cpp", '"calibrate/measure/b.hpp"', "this folder must build without calibrate/measure/"),
            ("cli/a.cpp", '"viz/viewer/b.hpp"', "this folder must build without viz/viewer/"),
            ("sim/jobs/a.cpp", "<simgrid/s4u.hpp>", "only sim/engine/ may include it"),
            ("real/rank/a.cpp", "<nccl.h>", "only real/cuda/ may include it"),
            ("real/cuda/a.cpp", "<mpi.h>", "only real/cpu/ may include it"),
            ("viz/viewer/a.cpp", "<imgui.h>", "only viz/viewer/ui/ may include it"),
        ]
        for file, header, problem in breaches:
            with self.subTest(file=file, header=header):
                self.assertEqual(self.problems_in({file: header}), [f"{file}:2: {header[1:-1]}: {problem}"])

    def test_names_each_step_of_a_cycle(self) -> None:
        cycle = {
            "workloads/a/x.cpp": "workloads/b/x.hpp",
            "workloads/b/deep/x.cpp": "workloads/c/x.hpp",
            "workloads/c/x.cpp": "workloads/a/x.hpp",
        }
        tree = {file: f'"{header}"' for file, header in cycle.items()} | {"workloads/d/x.cpp": '"workloads/a/x.hpp"'}
        expected = [f"{file}:2: {header}: this is part of a cycle among folders" for file, header in cycle.items()]
        self.assertCountEqual(self.problems_in(tree), expected)


if __name__ == "__main__":
    unittest.main()
