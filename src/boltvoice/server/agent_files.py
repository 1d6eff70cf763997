"""The served agents' source files: loading them, loading them again, and noticing when they change."""

import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib.util import cache_from_source
from pathlib import Path

from boltvoice.agent.definition import Agent


class AgentFiles:
    def __init__(self, specs: Sequence[str], load: Callable[[str], Agent]) -> None:
        self._specs = specs
        self._load = load
        self._modules: list[str] = []
        """The operator's own that the agents brought in, as opposed to installed packages."""
        self._versions: dict[Path, object] = {}

    @property
    def changed(self) -> bool:
        return any(_version(path) != version for path, version in self._versions.items())

    def load(self) -> list[Agent]:
        """Run the files afresh. If that raises, the modules of the last good load stay imported."""
        for path, version in self._versions.items():
            if _version(path) != version:  # Python would miss an edit of the same size in the same second.
                Path(cache_from_source(str(path))).unlink(missing_ok=True)
        self._versions = {path: _version(path) for path in self._versions}
        replaced = {name: sys.modules.pop(name) for name in self._modules if name in sys.modules}
        before = set(sys.modules)
        try:
            agents = [self._load(spec) for spec in self._specs]
        except BaseException:
            for name in self._watch_modules_since(before):
                del sys.modules[name]
            sys.modules.update(replaced)
            raise
        self._modules = self._watch_modules_since(before)
        return agents

    def _watch_modules_since(self, before: set[str]) -> list[str]:
        paths = {name: path for name in set(sys.modules) - before if (path := _own_source(name))}
        self._versions = {path: _version(path) for path in paths.values()} | self._versions
        return list(paths)


def _own_source(name: str) -> Path | None:
    file = vars(sys.modules[name]).get("__file__") if hasattr(sys.modules[name], "__dict__") else None
    if not isinstance(file, str) or name.startswith("boltvoice."):
        return None
    path = Path(file).absolute()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    compiled = path.suffix in (".so", ".pyd")
    return None if installed or compiled or path.is_relative_to(sysconfig.get_path("stdlib")) else path


def _version(path: Path) -> object:
    try:
        stat = path.stat()
    except OSError:  # An editor may be replacing it.
        return None
    return stat.st_mtime_ns, stat.st_size
