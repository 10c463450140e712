"""Compiles the .proto files into the package, as one set of descriptors."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SCHEMA = "gridsnip/schema.binpb"


class CompileSchema(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self.scratch = tempfile.TemporaryDirectory()
        # A source distribution carries the schema, in place of the .proto files.
        if (root / "PKG-INFO").exists():
            return
        # An editable installation reads the package where it lies.
        schema = root / SCHEMA if version == "editable" else Path(self.scratch.name, "schema")
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", "--include_imports"]
        subprocess.run(
            [*protoc, f"--descriptor_set_out={schema}", "gridsnip/v1/service.proto"],
            cwd=root.parents[1] / "proto",
            check=True,
        )
        if version != "editable":
            build_data["force_include"][str(schema)] = SCHEMA

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
