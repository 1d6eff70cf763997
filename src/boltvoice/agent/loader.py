"""Finding the agent that a command line names."""

import importlib
import importlib.util
import pkgutil
import re
import sys
import traceback
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from boltvoice.agent.definition import Agent
from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.textfiles import read_text

EXAMPLES = Path(__file__).parent.parent / "examples"
_DECLARES_ENCODING = re.compile(rb"(?:.*\n)?[ \t\f]*#.*coding[:=]")  # PEP 263


def example_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(EXAMPLES)])]


def load_agent(spec: str) -> Agent:
    """The agent in a Python file (`shop.py`, `shop.py:name`), a `module:name` or a bundled example."""
    split = re.fullmatch(r"(.+):([^\W\d]\w*)", spec)
    source, attribute = split.groups() if split and not Path(spec).is_file() else (spec, None)
    path = Path(source).expanduser()
    is_file = path.suffix.lower() == ".py" or (path.is_file() and source not in example_names())
    if is_file and not path.is_file():
        raise InputError(f"There is no file {source}.")
    if is_file and path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(
            f"An agent is a Python file. If {source} holds scenarios, run: boltvoice eval {source}"
        )
    if not is_file and attribute is None:
        if source not in example_names():
            guess = f" Did you mean {source}.py?" if Path(f"{path}.py").is_file() else ""
            raise InputError(
                f"There is no agent {source!r}.{guess} Give a Python file, a module:name, "
                f"or one of {', '.join(example_names())}."
            )
        source = f"boltvoice.examples.{source}"
    try:
        module = _run_file(path) if is_file else _import(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"{spec} could not be loaded: {_explain(error, path)}") from error
    agent = _pick(module, attribute, spec)
    stem = path.stem if is_file else source.rpartition(".")[2]
    return replace(agent, name=agent.name or (stem if attribute in (None, "agent") else attribute))


def _import(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    # A name of our own, so that an agent saved as `time.py` or `queue.py` replaces no library.
    name = f"boltvoice_agent_{len(sys.modules)}"
    loader = SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    exec(compile(_source_of(path), str(path), "exec", dont_inherit=True), vars(module))
    return module


def _source_of(path: Path) -> str | bytes:
    """A file that declares its encoding is Python's to decode. Any other is read like every text file."""
    data = path.read_bytes()
    return data if _DECLARES_ENCODING.match(data) else read_text(path)


def _explain(error: BaseException, path: Path) -> str:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    what = str(error) if isinstance(error, BoltvoiceError) else f"{type(error).__name__}: {error}"
    return f"{what} (line {lines[-1]})" if lines else what


def _pick(module: ModuleType, attribute: str | None, spec: str) -> Agent:
    agents = {name: value for name, value in vars(module).items() if isinstance(value, Agent)}
    if (wanted := attribute or "agent") in agents:
        return agents[wanted]
    if not agents:
        raise InputError(f'{spec} has no agent. Add a line such as: agent = Agent("You are ...")')
    if attribute is None and len(agents) == 1:
        return next(iter(agents.values()))
    file = spec.removesuffix(f":{attribute}")
    raise InputError(f"Say which agent you mean: {' or '.join(f'{file}:{name}' for name in agents)}.")
