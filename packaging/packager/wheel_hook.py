"""Runs inside hatchling. It makes the binary the wheel's command, so that no Python starts before it."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleBinary(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        executable, licences = self.config["executable"], self.config["licences"]
        build_data["shared_scripts"][executable] = executable
        build_data["extra_metadata"][licences] = licences
        build_data["tag"] = f"py3-none-{self.config['platform']}"
        build_data["pure_python"] = False
