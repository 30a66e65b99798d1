from pathlib import Path
from typing import List

from spack_repo.builtin.build_systems.makefile import MakefilePackage

from spack.package import EnvironmentModifications, depends_on, license, requires, version


class Mpitrace(MakefilePackage):
    """Records an unmodified MPI job, and explains why it hangs or runs slowly."""

    # The source is the clone that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0")

    version("develop")

    requires("platform=linux")

    # One build serves every MPI library, so it depends on none.
    depends_on("c", type="build")
    depends_on("go@1.26:", type="build")

    build_targets: List[str] = ["build"]
    sanity_check_is_file: List[str] = [
        "bin/mpitrace",
        "lib/mpitrace/libmpitrace-preload.so",
        "lib/mpitrace/libmpitrace-shim.so",
    ]

    @property
    def install_targets(self) -> List[str]:
        return ["install", f"PREFIX={self.prefix}"]

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        stage = Path(self.stage.path)
        env.set("GOCACHE", str(stage / "go-build"))
        env.set("GOMODCACHE", str(stage / "go-modules"))
        env.set("GOFLAGS", "-modcacherw")  # or Spack could not delete the stage
        env.set("GOTOOLCHAIN", "local")
