"""Loading the user's scripts and modules, for tool files and the command line."""

import ast
import contextlib
import hashlib
import importlib
import itertools
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from fntools._support.classes import package_of
from fntools._support.text import did_you_mean, safe_str
from fntools.errors import DefinitionError

scripts: dict[str, Path] = {}
"""The file of each module that `run_script` made. Another process cannot import these by name."""
_loaded: dict[Path, set[str]] = {}
"""Each file that was loaded, and the modules beside it that it imports inside a function."""


def run_script(path: Path) -> ModuleType:
    """Run the file at `path` as a module, under a name that no other file has."""
    if not path.is_file():
        raise DefinitionError(f"there is no file {path}")
    path = path.resolve()
    digest = hashlib.sha256(bytes(path)).hexdigest()[:8]
    module = ModuleType(re.sub(r"\W", "_", f"{path.stem}_{digest}"))
    module.__file__ = str(path)
    scripts[module.__name__] = path
    sys.modules[module.__name__] = module  # Dataclasses and pickle look for it there.
    with _importing(str(path), path):
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def import_module(name: str, folder: Path) -> ModuleType:
    """The module `name`, from `folder` or from wherever Python finds it."""
    with _importing(f"the module {name}", folder.resolve() / f"{package_of(name)}.py"):
        return importlib.import_module(name)


def attribute(module: ModuleType, name: str) -> Any:
    found: Any = module
    for step in name.split("."):
        if not hasattr(found, step):
            hint = did_you_mean(step, dir(found))
            source = getattr(module, "__file__", module.__name__)
            raise DefinitionError(f"{source} has no {name!r}{hint}")
        found = getattr(found, step)
    return found


@contextlib.contextmanager
def _importing(what: str, file: Path) -> Iterator[None]:
    folder = file.parent
    importlib.invalidate_caches()
    sys.path.insert(0, str(folder))
    try:
        _refuse_late_namesakes(file)
        _forget_namesakes(folder)
        yield
    except (Exception, SystemExit) as error:
        place = _last_place_in(folder, error)
        raise DefinitionError(
            f"{what} failed to import: {type(error).__name__}: {safe_str(error)}{place}"
        ) from error
    finally:
        # It stays, for imports inside functions, but last, where it can hide nothing.
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def _last_place_in(folder: Path, error: BaseException) -> str:
    """Write a clause that names the last line of the folder's files that `error` passed."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename.startswith(str(folder)):
            return f" (at {Path(frame.filename).name}, line {frame.lineno})"
    return ""


def _refuse_late_namesakes(file: Path) -> None:
    """An import inside a function runs after loading, and could find another folder's module."""
    own_imports = set(_imported_in_functions(file)) & _modules_in(file.parent)
    late_imports = _loaded | {file: own_imports}
    for script, other in itertools.product(late_imports, repeat=2):
        is_new_pair = file in (script, other) and script.parent != other.parent
        if not is_new_pair or not late_imports[script]:
            continue
        clashes = late_imports[script] & _modules_in(other.parent)
        if clashes:
            raise ImportError(
                f"{script} imports {min(clashes)!r} inside a function, and {other.parent} also has "
                "a module of that name. Import it only at the top of the file, or rename it"
            )
    _loaded[file] = own_imports


def _imported_in_functions(file: Path) -> Iterator[str]:
    """Yield the top package of each import that stands inside a function of `file`."""
    if not file.is_file():
        return
    for node in ast.walk(ast.parse(file.read_bytes(), file)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from map(package_of, _imported_in(node))


def _imported_in(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name for alias in node.names)


def _modules_in(folder: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(folder)])}


def _forget_namesakes(folder: Path) -> None:
    """Let a script import its own `helpers`, although another script's is loaded."""
    other_folders = {file.parent for file in _loaded} - {folder}
    for own in folder.iterdir():
        module = sys.modules.get(own.stem)
        if module is None:
            continue
        homes = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
        if any(str(other / own.name) in homes for other in other_folders):
            _forget_package(own.stem)


def _forget_package(package: str) -> None:
    for name in list(sys.modules):
        if package_of(name) == package:
            del sys.modules[name]
